// The memory plan, as it stands in the graph.

#ifndef INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_
#define INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_

#include "ops/ops.h"

namespace ingot {

// Kernels are numbered in order. On each: its number and that of the last to read its result...
inline constexpr llvm::StringLiteral kAliveAttribute = "arena.alive";
// ...and the kernels on whose results its own rests in the arena. On a branch or a loop: those on
// which all the memory of its functions rests.
inline constexpr llvm::StringLiteral kAboveAttribute = "arena.above";

// The value whose memory holds `value`: itself, unless it is a reshape.
mlir::Value StorageOf(mlir::Value value);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_
