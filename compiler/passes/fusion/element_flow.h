// Follows an operand through a kernel's body.

#ifndef INGOT_COMPILER_PASSES_FUSION_ELEMENT_FLOW_H_
#define INGOT_COMPILER_PASSES_FUSION_ELEMENT_FLOW_H_

#include "llvm/ADT/SetVector.h"
#include "ops/ops.h"

namespace ingot {

// Whether each element of `value` gets only to its own offset, in results of the kernel or in the
// operand of `reader`.
inline bool StaysAtItsOffset(mlir::Value value, mlir::Operation* reader = nullptr) {
  llvm::SetVector<mlir::Operation*> reached(value.user_begin(), value.user_end());
  for (size_t i = 0; i < reached.size(); ++i) {
    if (reached[i] == reader) continue;
    if (!mlir::isa<MapOp, ReshapeOp, YieldOp>(reached[i])) return false;
    reached.insert_range(reached[i]->getUsers());
  }
  return true;
}

// What `value` is a reshape of, or else itself.
inline mlir::Value Unreshaped(mlir::Value value) {
  auto reshape = value.getDefiningOp<ReshapeOp>();
  return reshape ? Unreshaped(reshape.getInput()) : value;
}

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_FUSION_ELEMENT_FLOW_H_
