// A matmul's right-hand side that is a `dequantize`, with its blocks along the depth.

#ifndef INGOT_COMPILER_PASSES_QUANTIZED_QUANTIZED_MATRIX_H_
#define INGOT_COMPILER_PASSES_QUANTIZED_QUANTIZED_MATRIX_H_

#include "ops/graph_builder.h"

namespace ingot {

// The operation, if element [k, n] of `matrix` is its element [n, k / block, k % block], except for
// rounding. Its last block may reach past the matrix.
DequantizeOp QuantizedMatrixOf(mlir::Value matrix);

// The opposite: the matrix of `depth` rows that `blocks` stands for.
mlir::Value MatrixOfBlocks(mlir::Value blocks, const Dim& depth, GraphBuilder& graph);

// A kernel takes blocks of a multiple of this. Shorter ones would spend on scales what the codes
// save.
inline constexpr int64_t kLeastBlock = 16;

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_QUANTIZED_QUANTIZED_MATRIX_H_
