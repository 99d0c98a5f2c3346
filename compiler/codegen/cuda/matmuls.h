// Any contraction as a batch of matmuls. A convolution's image is read tap by tap.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_MATMULS_H_
#define INGOT_COMPILER_CODEGEN_CUDA_MATMULS_H_

#include <functional>

#include "compiler/codegen/cuda/tile.h"

namespace ingot::cuda {

struct Matmuls {
  // Of a `dot`, a `conv` or a `conv_gradient`.
  static Matmuls Of(mlir::Operation* op);

  using Reader =
      std::function<Val(Elements&, const Dim& matrix, const Dim& row, const Dim& column)>;

  Dim count;
  MatmulShape shape;
  Reader lhs;
  Reader rhs;
  // The index in the contraction's result.
  std::function<Index(const Dim& matrix, const Dim& row, const Dim& column)> place;
};

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_MATMULS_H_
