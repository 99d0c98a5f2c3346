// One block's tile of a matmul: the one way in which CUDA kernels multiply matrices.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_TILE_H_
#define INGOT_COMPILER_CODEGEN_CUDA_TILE_H_

#include <optional>
#include <string>
#include <utility>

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
  // Whether the left-hand side does not lie along the depth after all, and is read element by
  // element.
  bool lhs_is_scattered = false;
  // Whether each side MovesOnly.
  bool lhs_moves = false;
  bool rhs_moves = false;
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
  // The end of the shared memory that Multiply uses: two sets of panels, if it has several steps.
  int64_t end() const { return rhs.end() * (IsKnownAtMost(shape.depth, depth()) ? 1 : 2); }
  Dim steps() const { return CeilDiv(shape.depth, depth()); }

  // Where the sums are saved, at the start of shared memory.
  Panel Sums() const;

  // The variable for the sums, a tile of device/tiles.cuh.
  std::string Declare(Code& code) const;
  // Fetches the right-hand side at a place that is counted in panels.
  std::string FetchRhs(Code& code, const Dim& step, const Dim& across,
                       const MatrixReader& read) const;
  // Adds the product of the two panels to `sums`.
  void Add(Code& code, const std::string& sums) const;
  // Declares the sums of a tile, and computes them over all steps, or from `begin` up to `end`. It
  // starts and ends with a barrier.
  std::string Multiply(Code& code, const Dim& down, const Dim& across, const MatrixReader& read_lhs,
                       const MatrixReader& read_rhs,
                       const std::optional<std::pair<Dim, Dim>>& range = {}) const;
  // The same tile in set number `set` of its panels. That is an expression.
  Tile InSet(std::string_view set) const;

  MatmulShape shape;
  Panel lhs;
  Panel rhs;
};

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_TILE_H_
