// The memory plan, as it stands in the graph.

#ifndef INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_
#define INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_

#include "ops/attribute_keys.h"
#include "ops/model.h"

namespace ingot {

// A result that has memory of its own in the arena.
struct PlannedBuffer {
  mlir::Value value;
  BufferAttr place;
};

// Whether the tensor is one of those. The result of a branch is if both its functions can write it
// there; otherwise they copy it to a variable.
bool HasPlace(mlir::Value value);

// In the order in which the plan numbers them.
std::vector<PlannedBuffer> BuffersOf(mlir::func::FuncOp function);

// The tensor that `value` is another name for: itself, unless it is a reshape, an `await` or a
// `journal`.
mlir::Value AliasedBy(mlir::Value value);
// The first tensor to lie in the memory of `value`. This also follows tied results.
mlir::Value StorageOf(mlir::Value value);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_
