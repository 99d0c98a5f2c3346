// Lays out the right-hand side of each contraction as its kernel reads it. passes.td has an
// example.

#include "compiler/passes/lowering/compact_weights.h"
#include "compiler/passes/lowering/panels.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace ingot {
namespace {

int64_t GroupsOf(mlir::Operation* op) {
  auto conv = mlir::dyn_cast<ConvOp>(op);
  return conv ? static_cast<int64_t>(conv.getGroups()) : 1;
}

int64_t BatchRankOf(mlir::Operation* op) {
  auto dot = mlir::dyn_cast<DotOp>(op);
  return dot ? std::ssize(dot.batch()) : 0;
}

// How many elements of each side a lane multiplies at once.
int64_t ElementsPerWord(mlir::Operation* op, bool is_weight, const TargetDescription& target) {
  const ElementType type = ElementOf(op->getOperand(1));
  const bool pairs_bf16 = type == ElementType::kBF16 && target.multiplies_bf16 && is_weight;
  const int64_t count = 4 / ByteSize(type);
  const bool is_narrow = pairs_bf16 || type != ElementOf(op->getResult(0));
  return is_narrow && CanTakeWords(op, count) ? count : 1;
}

// cuDNN's filters lie this way, and it is how cuBLASLt and the generated kernels read a matrix
// fastest.
mlir::Value PackColumns(mlir::Operation* op, GraphBuilder& graph) {
  return graph.Packed(op->getOperand(1), BatchRankOf(op), GroupsOf(op), /*width=*/1);
}

}  // namespace

#define GEN_PASS_DEF_PACKOPERANDS
#include "compiler/passes/passes.h.inc"

struct PackOperandsPass : impl::PackOperandsBase<PackOperandsPass> {
  using PackOperandsBase::PackOperandsBase;

  void Rewrite(mlir::func::FuncOp function) override {
    Constants constants;
    for (mlir::Operation& op : function.front()) {
      auto conv = mlir::dyn_cast<ConvOp>(op);
      if (conv ? conv.IsDepthwise() : !mlir::isa<DotOp>(op)) continue;
      const mlir::Value rhs = op.getOperand(1);
      if (rhs.getDefiningOp<UnpackOp>()) continue;
      GraphBuilder graph(&op);
      if (target.rhs_layout == TargetDescription::RhsLayout::kPanels) {
        op.setOperand(1, PackPanels(&op, constants.Contains(rhs), graph));
      } else if (conv || constants.Contains(rhs)) {
        op.setOperand(1, PackColumns(&op, graph));
      }
    }
    MergeEqual(function);
  }

  mlir::Value PackPanels(mlir::Operation* op, bool is_weight, GraphBuilder& graph) const {
    const mlir::Value rhs = op->getOperand(1);
    const int64_t groups = GroupsOf(op);
    const int64_t width = PanelWidth(FloorDiv(ShapeOf(rhs).back(), groups), ElementOf(rhs), target);
    if (const int64_t count = ElementsPerWord(op, is_weight, target); count > 1) {
      return PackWords(rhs, groups, width, count, graph);
    }
    auto dot = mlir::dyn_cast<DotOp>(op);
    const bool is_matrix = dot && dot.batch().empty() && dot.getDepthRank() == 1;
    if (keeps_quantized && is_matrix && is_weight && IsQuantized(rhs)) {
      return PackCompactly(rhs, width, graph);
    }
    return graph.Packed(rhs, BatchRankOf(op), groups, width);
  }
};

}  // namespace ingot
