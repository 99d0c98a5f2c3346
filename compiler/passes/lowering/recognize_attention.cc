// Makes one kernel of matmul, softmax and matmul. passes.td has an example.

#include "compiler/passes/fusion/epilogue.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace ingot {
namespace {

using mlir::Operation;

// A batch of matmuls, in a type that is computed as f32.
bool IsBatchedProduct(Operation* op) {
  auto dot = mlir::dyn_cast_or_null<DotOp>(op);
  return dot && dot.getDepthRank() == 1 && RankOf(dot) >= 3 &&
         RankOf(dot.getRhs()) == RankOf(dot) && IsFloat(ElementOf(dot)) &&
         ElementOf(dot) != ElementType::kF64;
}

// Adds `stage` and its epilogue to `group`, and gives the one operation that reads them.
Operation* AppendStage(Operation* stage, const Order& order, std::vector<Operation*>& group) {
  llvm::append_range(group, FindEpilogue(stage, order).group);
  const mlir::Value result = group.back()->getResult(0);
  if (!result.hasOneUse() || result.use_begin()->getOperandNumber() != 0) return nullptr;
  return *result.user_begin();
}

// Reshapes may regroup the batch axes, as long as each matrix of scores stays what it is.
bool KeepsMatrices(Operation* op, Dims scores) {
  const mlir::Value result = op->getResult(0);
  return !mlir::isa<TransposeOp>(op) && ElementOf(result) != ElementType::kF64 &&
         RankOf(result) >= 2 && std::ranges::equal(Dims(ShapeOf(result)).last(2), scores.last(2));
}

std::vector<Operation*> FindAttention(DotOp scores, const Order& order) {
  std::vector<Operation*> group;
  if (!IsBatchedProduct(scores) || !ShapeOf(scores.getLhs()).back().is_constant()) return {};
  auto softmax = mlir::dyn_cast_or_null<SoftmaxOp>(AppendStage(scores, order, group));
  if (!softmax || softmax.getLog()) return {};
  Operation* mix = AppendStage(softmax, order, group);
  if (!IsBatchedProduct(mix) || !ShapeOf(mix->getResult(0)).back().is_constant() ||
      !llvm::all_of(group, [&](Operation* op) { return KeepsMatrices(op, ShapeOf(scores)); })) {
    return {};
  }
  group.push_back(mix);
  return group;
}

}  // namespace

#define GEN_PASS_DEF_RECOGNIZEATTENTION
#include "compiler/passes/passes.h.inc"

struct RecognizeAttentionPass : impl::RecognizeAttentionBase<RecognizeAttentionPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    Order order(function);
    const auto dots = llvm::to_vector(function.getOps<DotOp>());
    // Backwards, so that a group holds none of the matmuls that are still to be visited.
    for (const DotOp dot : llvm::reverse(dots)) {
      const std::vector<Operation*> group = FindAttention(dot, order);
      if (!group.empty()) order.Outline(group, Anchor::kAttention);
    }
  }
};

}  // namespace ingot
