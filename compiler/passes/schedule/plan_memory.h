// The memory plan, as it stands in the graph.

#ifndef INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_
#define INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_

#include "ops/attribute_keys.h"
#include "ops/model.h"

namespace ingot {

// The kernels and collectives, in the order in which the plan numbers them.
std::vector<mlir::Operation*> WritersOf(mlir::func::FuncOp function);

// What a writer's result takes of the arena.
inline Dim ArenaBytesOf(mlir::Operation* writer) {
  return kOverwritesAttribute.Of(writer) ? 0 : BytesOf(writer->getResult(0));
}

// The value whose memory holds `value`: itself, unless it is a reshape or an `await`.
mlir::Value StorageOf(mlir::Value value);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_SCHEDULE_PLAN_MEMORY_H_
