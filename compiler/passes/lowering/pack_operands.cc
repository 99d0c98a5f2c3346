// Lays out the right-hand side of each contraction as its kernel reads it. passes.td has an
// example.

#include "compiler/passes/lowering/panels.h"
#include "compiler/passes/lowering/stacked_weights.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/quantized/quantized_matrix.h"
#include "compiler/passes/rewrite.h"
#include "ops/reads.h"

namespace ingot {
namespace {

int64_t GroupsOf(mlir::Operation* op) {
  if (auto gradient = mlir::dyn_cast<ConvGradientOp>(op))
    return static_cast<int64_t>(gradient.getGroups());
  auto conv = mlir::dyn_cast<ConvOp>(op);
  return conv ? static_cast<int64_t>(conv.getGroups()) : 1;
}

int64_t BatchRankOf(mlir::Operation* op) {
  auto dot = mlir::dyn_cast<DotOp>(op);
  return dot ? std::ssize(dot.batch()) : 0;
}

// Whether it pays to pair up a right-hand side in each call, as training must. A filter's gradient
// reads its windows in place, where neighbours along the depth do not lie side by side.
bool RepaysPairing(mlir::Operation* op) {
  constexpr int64_t kFewestRows = 64;
  for (mlir::Operation* view = op->getOperand(0).getDefiningOp(); IsView(view);
       view = view->getOperand(0).getDefiningOp()) {
    if (mlir::isa<WindowsOp>(view)) return false;
  }
  const Dims result = ShapeOf(op->getResult(0));
  return Typical(Product(result.first(result.size() - 1))) >= kFewestRows;
}

// How many elements of each side a lane multiplies at once.
int64_t ElementsPerWord(mlir::Operation* op, bool is_weight, const TargetDescription& target) {
  const ElementType type = ElementOf(op->getOperand(1));
  const bool pairs_bf16 =
      type == ElementType::kBF16 && target.multiplies_bf16 && (is_weight || RepaysPairing(op));
  const int64_t count = 4 / ByteSize(type);
  const bool is_narrow = pairs_bf16 || type != ElementOf(op->getResult(0));
  return is_narrow && CanTakeWords(op, count) ? count : 1;
}

// cuDNN's filters lie this way, and it is how cuBLASLt and the generated kernels read a matrix
// fastest. cuBLASLt takes integers in no other way.
mlir::Value PackColumns(mlir::Operation* op, GraphBuilder& graph) {
  return graph.Packed(op->getOperand(1), BatchRankOf(op), GroupsOf(op), /*width=*/1);
}

bool HasOneRow(DotOp dot) {
  const ElementType type = ElementOf(dot);
  return IsFloat(type) && !IsHalf(type) && ElementOf(dot.getRhs()) == type &&
         !dot.getRhs().getDefiningOp<UnpackOp>() && !QuantizedMatrixOf(dot.getRhs()) &&
         Product(Dims(ShapeOf(dot)).first(RankOf(dot) - 1).subspan(dot.batch().size())) == 1;
}

// One row reads each element of the matrix once, so packing that would cost more than the matmul.
mlir::Value AsReduction(DotOp dot, GraphBuilder& graph) {
  const mlir::Value column =
      graph.Reshape(dot.getLhs(), Join({dot.batch(), dot.depth(), Shape{1}}));
  const mlir::Value terms = graph.Map(Fn::kMul, {column, dot.getRhs()});
  const mlir::Value sums =
      graph.Reduce(Fn::kAdd, terms, AxisRange(std::ssize(dot.batch()), RankOf(terms) - 1));
  return graph.Reshape(sums, ShapeOf(dot));
}

}  // namespace

#define GEN_PASS_DEF_PACKOPERANDS
#include "compiler/passes/passes.h.inc"

struct PackOperandsPass : impl::PackOperandsBase<PackOperandsPass> {
  using PackOperandsBase::PackOperandsBase;

  void Rewrite(mlir::func::FuncOp function) override {
    Constants constants;
    if (target.rhs_layout == TargetDescription::RhsLayout::kPanels) {
      RewriteInOrder(function, [&](mlir::Operation* op, GraphBuilder& graph) {
        auto dot = mlir::dyn_cast<DotOp>(op);
        if (!dot || !HasOneRow(dot) || IsWeight(dot.getRhs(), constants)) return mlir::Value();
        return AsReduction(dot, graph);
      });
      constants = {};
    }
    for (mlir::Operation& op : function.front()) {
      auto conv = mlir::dyn_cast<ConvOp>(op);
      auto gradient = mlir::dyn_cast<ConvGradientOp>(op);
      const bool has_filter = conv ? !conv.IsDepthwise() : gradient && !gradient.getOfFilter();
      if (!has_filter && !mlir::isa<DotOp>(op)) continue;
      const mlir::Value rhs = op.getOperand(1);
      DequantizeOp blocks = QuantizedMatrixOf(rhs);
      if (rhs.getDefiningOp<UnpackOp>() || (blocks && kWidensAttribute.Of(blocks))) continue;
      GraphBuilder graph(&op);
      if (target.rhs_layout == TargetDescription::RhsLayout::kPanels) {
        op.setOperand(1, PackPanels(&op, IsWeight(rhs, constants), graph));
      } else if (has_filter || constants.Contains(rhs) || ElementOf(rhs) == ElementType::kI8) {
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
    return graph.Packed(rhs, BatchRankOf(op), groups, width);
  }
};

}  // namespace ingot
