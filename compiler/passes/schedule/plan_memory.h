// The memory plan, as it stands in the graph.

#ifndef INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_
#define INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_

#include "ops/ops.h"

namespace ingot {

// Kernels are numbered in order. On each: its number and that of the last to read its result...
inline constexpr llvm::StringLiteral kAliveAttribute = "arena.alive";
// ...and the kernels on whose results its own rests in the arena.
inline constexpr llvm::StringLiteral kAboveAttribute = "arena.above";

// The input, weight or kernel result whose memory holds `value`.
mlir::Value StorageOf(mlir::Value value);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_
