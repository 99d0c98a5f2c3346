#include "compiler/passes/fusion/outline.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace ingot {

using mlir::Operation;
using mlir::Value;

Anchor AnchorOf(Operation* op) {
  if (auto kernel = mlir::dyn_cast<KernelOp>(op)) return kernel.getAnchor();
  if (auto conv = mlir::dyn_cast<ConvOp>(op)) {
    return conv.IsDepthwise() ? Anchor::kWindow : Anchor::kContraction;
  }
  if (mlir::isa<DotOp>(op)) return Anchor::kContraction;
  if (mlir::isa<PoolOp, ToTilesOp, FromTilesOp>(op)) return Anchor::kWindow;
  if (mlir::isa<ReduceOp>(op)) return Anchor::kReduction;
  if (mlir::isa<ScatterOp>(op)) return Anchor::kScatter;
  if (mlir::isa<SortOp>(op)) return Anchor::kSort;
  return mlir::isa<SoftmaxOp, NormalizeOp, ScanOp>(op) ? Anchor::kRow : Anchor::kLoop;
}

void Inline(KernelOp kernel) {
  mlir::OpBuilder builder(kernel);
  mlir::IRMapping outside;
  outside.map(kernel.getBody()->getArguments(), kernel.getInputs());
  for (Operation& op : kernel.getBody()->without_terminator()) builder.clone(op, outside);
  kernel.replaceAllUsesWith(outside.lookup(kernel.Yielded()));
  kernel.erase();
}

Order::Order(mlir::func::FuncOp function) {
  for (Operation& op : function.front()) places_.try_emplace(&op, places_.size());
}

KernelOp Order::Outline(llvm::ArrayRef<Operation*> group, Anchor anchor) {
  Operation* root = group.back();
  mlir::OpBuilder builder(root);
  auto kernel =
      builder.create<KernelOp>(root->getLoc(), root->getResult(0).getType(), anchor,
                               mlir::ValueRange(), root->getAttrOfType<mlir::StringAttr>("stop"));
  mlir::Block* body = builder.createBlock(&kernel.getRegion());
  mlir::IRMapping inside;
  for (Operation* op : group) {
    for (const Value operand : op->getOperands()) {
      if (inside.contains(operand)) continue;
      kernel.getInputsMutable().append(operand);
      inside.map(operand, body->addArgument(operand.getType(), builder.getUnknownLoc()));
    }
    auto member = mlir::dyn_cast<KernelOp>(op);
    if (!member) {
      builder.clone(*op, inside);
      continue;
    }
    for (const auto [argument, input] :
         llvm::zip(member.getBody()->getArguments(), member.getInputs())) {
      inside.map(argument, inside.lookup(input));
    }
    for (Operation& inner : member.getBody()->without_terminator()) builder.clone(inner, inside);
    inside.map(member.getResult(), inside.lookup(member.Yielded()));
  }
  builder.create<YieldOp>(builder.getUnknownLoc(), inside.lookup(root->getResult(0)));

  const int64_t place = places_.at(root);
  root->replaceAllUsesWith(kernel);
  for (Operation* op : llvm::reverse(group)) {
    if (op->use_empty()) op->erase();
  }
  places_[kernel] = place;
  return kernel;
}

}  // namespace ingot
