// Turning a group of operations into a kernel.

#ifndef INGOT_COMPILER_PASSES_FUSION_OUTLINE_H_
#define INGOT_COMPILER_PASSES_FUSION_OUTLINE_H_

#include <memory>

#include "llvm/ADT/DenseMap.h"
#include "mlir/IR/IRMapping.h"
#include "ops/graph_builder.h"
#include "ops/model.h"

namespace ingot {

// The kind of kernel that `op` is, or would be on its own.
Anchor AnchorOf(mlir::Operation* op);

// The inverse of outlining: replaces `kernel` by the operations in it.
void Inline(KernelOp kernel);

// A kernel that is being put together from copies of operations.
class KernelDraft {
 public:
  explicit KernelDraft(mlir::Location location);

  // Builds at the end of the body.
  GraphBuilder& builder() { return builder_; }
  // A kernel gives its body.
  void Add(mlir::Operation* op);
  // What stands for `value` in the body. If nothing does yet, it becomes an operand.
  mlir::Value Inside(mlir::Value value);
  KernelOp Finish(Anchor anchor, mlir::ValueRange yielded, mlir::Operation* before) &&;

 private:
  std::unique_ptr<mlir::Block> body_;
  GraphBuilder builder_;
  mlir::IRMapping copies_;
  llvm::SmallVector<mlir::Value> operands_;
};

// Merges equal operations in a kernel that has no ties, and removes unused ones and unused
// operands.
void Tidy(KernelOp kernel);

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
