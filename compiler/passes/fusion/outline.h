// Turning a group of operations into a kernel.

#ifndef INGOT_COMPILER_PASSES_FUSION_OUTLINE_H_
#define INGOT_COMPILER_PASSES_FUSION_OUTLINE_H_

#include "llvm/ADT/DenseMap.h"
#include "ops/model.h"

namespace ingot {

// The kind of kernel that `op` is, or would be on its own.
Anchor AnchorOf(mlir::Operation* op);

// The inverse of outlining: replaces `kernel` by the operations in it.
void Inline(KernelOp kernel);

// The order of a function's operations. MLIR's own is recomputed, in linear time, after insertions.
class Order {
 public:
  explicit Order(mlir::func::FuncOp function);
  int64_t operator[](mlir::Operation* op) const { return places_.at(op); }

  // Replaces the last of `group`, which is in order, by a kernel that computes it from the group's
  // operands. A kernel in the group gives up its body. The others are left for their other users,
  // and erased if they have none.
  KernelOp Outline(llvm::ArrayRef<mlir::Operation*> group, Anchor anchor);

 private:
  llvm::DenseMap<mlir::Operation*, int64_t> places_;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_FUSION_OUTLINE_H_
