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
// On a kernel whose result is not in the arena: the position of the argument that it replaces.
inline constexpr llvm::StringLiteral kOverwritesAttribute = "overwrites";

// What the kernel's result takes of the arena.
inline Dim ArenaBytesOf(KernelOp kernel) {
  return kernel->hasAttr(kOverwritesAttribute) ? 0 : BytesOf(kernel);
}

// The value whose memory holds `value`: itself, unless it is a reshape.
mlir::Value StorageOf(mlir::Value value);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_
