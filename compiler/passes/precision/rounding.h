// Ways to round a matrix of weights to integers. Each takes [columns, depth], so that a row is what
// one sum of a matmul multiplies.

#ifndef INGOT_COMPILER_PASSES_PRECISION_ROUNDING_H_
#define INGOT_COMPILER_PASSES_PRECISION_ROUNDING_H_

#include "ops/graph_builder.h"

namespace ingot {

// Zeros fill the depth up to a multiple of this.
inline constexpr int64_t kRoundingBlock = 32;

// The operands of a `dequantize` that gives [columns, blocks, block].
struct Codes {
  mlir::Value codes;
  mlir::Value scales;
  mlir::Value zeros;
};

// 8 bits, with one scale for each row.
Codes RoundRowsToBytes(mlir::Value rows, GraphBuilder& graph);

// 4 bits, with an f32 scale and a zero point for each block: 5.25 bits for each weight.
Codes RoundBlocksWithinRange(mlir::Value rows, GraphBuilder& graph);

// 4 bits, with only a bf16 scale for each block: 4.5 bits for each weight.
Codes RoundBlocksAroundZero(mlir::Value rows, GraphBuilder& graph);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_PRECISION_ROUNDING_H_
