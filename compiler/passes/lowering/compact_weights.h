// Keeps a quantized matrix as small in memory as it is in the model. Its integers, scales and zero
// points are each packed by themselves, and the matmul's kernel widens them as it goes.

#ifndef INGOT_COMPILER_PASSES_LOWERING_COMPACT_WEIGHTS_H_
#define INGOT_COMPILER_PASSES_LOWERING_COMPACT_WEIGHTS_H_

#include "ops/attribute_keys.h"
#include "ops/graph_builder.h"

namespace ingot {

// Whether a constant matrix of f32 is arithmetic on narrow integers, and on factors that many
// consecutive rows share.
bool IsQuantized(mlir::Value matrix);

// For such a one: the same as GraphBuilder::Packed gives.
mlir::Value PackCompactly(mlir::Value matrix, int64_t width, GraphBuilder& graph);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_LOWERING_COMPACT_WEIGHTS_H_
