// The memory plan, as it stands in the graph.

#ifndef INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_
#define INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_

#include "ops/model.h"

namespace ingot {

// Kernels and collectives, the *writers*, are numbered in order. On each: its number and that of
// the last to read its result...
inline constexpr llvm::StringLiteral kAliveAttribute = "arena.alive";
// ...and the writers on whose results its own rests in the arena. On a branch or a loop: those on
// which all the memory of its functions rests.
inline constexpr llvm::StringLiteral kAboveAttribute = "arena.above";
// On a kernel whose result is not in the arena: the position of the argument that it replaces.
inline constexpr llvm::StringLiteral kOverwritesAttribute = "overwrites";

std::vector<mlir::Operation*> WritersOf(mlir::func::FuncOp function);

// What a writer's result takes of the arena.
inline Dim ArenaBytesOf(mlir::Operation* writer) {
  return writer->hasAttr(kOverwritesAttribute) ? 0 : BytesOf(writer->getResult(0));
}

// The value whose memory holds `value`: itself, unless it is a reshape or an `await`.
mlir::Value StorageOf(mlir::Value value);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_
