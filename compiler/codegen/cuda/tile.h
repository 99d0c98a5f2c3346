// One block's tile of a matmul: the one way in which CUDA kernels multiply matrices.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_TILE_H_
#define INGOT_COMPILER_CODEGEN_CUDA_TILE_H_

#include <string>

#include "compiler/codegen/cuda/panel.h"

namespace ingot::cuda {

// [rows, depth] times [depth, columns]
struct MatmulShape {
  ElementType type = ElementType::kF32;
  Dim rows;
  Dim depth;
  Dim columns;
  // Whether the right-hand side lies in memory along the depth, as the left-hand side does.
  bool depth_last = false;
  // The depth's innermost axis, beyond which vectors should not reach.
  Dim depth_run;
};

// Whether matmuls of `type` run on the tensor cores.
bool UsesTensorCores(ElementType type);
// Whether the matrices in the last two axes of `tensor` are best read down their columns.
bool LiesAlongDepth(mlir::Value tensor);

struct Tile {
  // Takes `depth` of the factors at a time. Their panels lie at the start of shared memory.
  static Tile Of(const MatmulShape& shape, int64_t rows, int64_t depth, int64_t columns);
  // The same, as deep as is worth while and as the registers allow.
  static Tile Deepest(const MatmulShape& shape, int64_t rows, int64_t columns);

  int64_t rows() const { return lhs.rows; }
  int64_t depth() const { return lhs.columns; }
  int64_t columns() const { return shape.depth_last ? rhs.rows : rhs.columns; }
  // Where the sums are saved, at the start of shared memory.
  Panel Sums() const;

  // The variable for the sums, a tile of device/tiles.cuh.
  std::string Declare(Code& code) const;
  // Fetches the right-hand side at a place that is counted in panels.
  void FetchRhs(Code& code, const std::string& registers, const Dim& step, const Dim& across,
                const MatrixReader& read) const;
  // Adds the product of the two panels to `sums`.
  void Add(Code& code, const std::string& sums) const;
  // Declares and computes the sums of a whole tile. Ends with a barrier.
  std::string Multiply(Code& code, const Dim& down, const Dim& across, const MatrixReader& read_lhs,
                       const MatrixReader& read_rhs) const;

  MatmulShape shape;
  Panel lhs;
  Panel rhs;
};

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_TILE_H_
