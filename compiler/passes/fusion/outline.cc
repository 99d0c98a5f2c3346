#include "compiler/passes/fusion/outline.h"

#include "compiler/passes/rewrite.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"
#include "ops/reads.h"

namespace ingot {

using mlir::Operation;
using mlir::Value;

namespace {

// `copies` gets what stands for each result.
void CopyBody(KernelOp kernel, mlir::OpBuilder& builder, mlir::IRMapping& copies) {
  for (const auto [argument, input] :
       llvm::zip(kernel.getBody()->getArguments(), kernel.getInputs())) {
    copies.map(argument, copies.lookupOrDefault(input));
  }
  for (Operation& op : kernel.getBody()->without_terminator()) builder.clone(op, copies);
  for (const auto [result, yielded] : llvm::zip(kernel.getResults(), kernel.Yielded())) {
    copies.map(result, copies.lookup(yielded));
  }
}

}  // namespace

Anchor AnchorOf(Operation* op) {
  if (auto kernel = mlir::dyn_cast<KernelOp>(op)) return kernel.getAnchor();
  if (auto conv = mlir::dyn_cast<ConvOp>(op)) {
    return conv.IsDepthwise() ? Anchor::kWindow : Anchor::kContraction;
  }
  if (mlir::isa<DotOp, QuantizedDotOp, ConvGradientOp>(op)) return Anchor::kContraction;
  if (mlir::isa<AttentionOp>(op)) return Anchor::kAttention;
  if (mlir::isa<PoolOp, ToTilesOp, FromTilesOp>(op)) return Anchor::kWindow;
  if (mlir::isa<ReduceOp>(op)) return Anchor::kReduction;
  if (mlir::isa<ScatterOp>(op)) return Anchor::kScatter;
  if (IsAlgorithm(op)) return Anchor::kAlgorithm;
  if (mlir::isa<SortOp>(op)) return Anchor::kSort;
  return mlir::isa<SoftmaxOp, NormalizeOp, ScanOp, QuantizeOp>(op) ? Anchor::kRow : Anchor::kLoop;
}

void Inline(KernelOp kernel) {
  mlir::OpBuilder builder(kernel);
  mlir::IRMapping outside;
  CopyBody(kernel, builder, outside);
  for (Value result : kernel.getResults()) result.replaceAllUsesWith(outside.lookup(result));
  kernel.erase();
}

KernelDraft::KernelDraft(mlir::Location location)
    : body_(std::make_unique<mlir::Block>()), builder_(location, location.getContext()) {
  builder_.setInsertionPointToEnd(body_.get());
}

Value KernelDraft::Inside(Value value) {
  if (!copies_.contains(value)) {
    operands_.push_back(value);
    copies_.map(value, body_->addArgument(value.getType(), builder_.getUnknownLoc()));
  }
  return copies_.lookup(value);
}

void KernelDraft::Add(Operation* op) {
  for (const Value operand : op->getOperands()) Inside(operand);
  if (auto kernel = mlir::dyn_cast<KernelOp>(op)) return CopyBody(kernel, builder_, copies_);
  builder_.clone(*op, copies_);
}

KernelOp KernelDraft::Finish(Anchor anchor, mlir::ValueRange yielded, Operation* before) && {
  builder_.create<YieldOp>(builder_.getUnknownLoc(), yielded);
  auto kernel = mlir::OpBuilder(before).create<KernelOp>(builder_.getLoc(), yielded.getTypes(),
                                                         anchor, operands_, nullptr, nullptr);
  kernel.getRegion().push_back(body_.release());
  return kernel;
}

void Tidy(KernelOp kernel) {
  MergeEqual(kernel);
  RemoveUnused(kernel);
  llvm::BitVector unused;
  for (const Value argument : kernel.getBody()->getArguments())
    unused.push_back(argument.use_empty());
  kernel.getBody()->eraseArguments(unused);
  kernel->eraseOperands(unused);
}

Order::Order(mlir::func::FuncOp function) {
  for (Operation& op : function.front()) places_.try_emplace(&op, places_.size());
}

KernelOp Order::Outline(llvm::ArrayRef<Operation*> group, Anchor anchor) {
  Operation* root = group.back();
  KernelDraft draft(root->getLoc());
  for (Operation* op : group) draft.Add(op);
  const Value result = draft.Inside(root->getResult(0));
  KernelOp kernel = std::move(draft).Finish(anchor, result, root);
  kernel.setStopAttr(root->getAttrOfType<mlir::StringAttr>("stop"));

  const int64_t place = places_.at(root);
  root->replaceAllUsesWith(kernel);
  for (Operation* op : llvm::reverse(group)) {
    if (op->use_empty()) op->erase();
  }
  places_[kernel] = place;
  return kernel;
}

}  // namespace ingot
