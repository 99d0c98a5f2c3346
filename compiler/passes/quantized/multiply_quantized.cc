// Keeps quantised matrices as small as they are stored. passes.td has an example.

#include <numeric>

#include "compiler/passes/lowering/panels.h"
#include "compiler/passes/lowering/stacked_weights.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/quantized/quantized_matrix.h"
#include "compiler/passes/rewrite.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;

// A longer group would make the activations coarse, and save little more.
constexpr int64_t kLongestGroup = 128;

// [columns, rows, inner] becomes [panels, rows, width, inner].
Value InPanels(Value tensor, int64_t width, GraphBuilder& graph) {
  const Shape& shape = ShapeOf(tensor);
  const Dim panels = CeilDiv(shape[0], width);
  if (const std::optional<HostTensor> splat = SplatOf(tensor)) {
    return graph.Broadcast(graph.Constant(*splat), {panels, shape[1], width, shape[2]});
  }
  const Value whole = graph.Pad(tensor, graph.Scalar(ElementOf(tensor), 0), Shape(3),
                                {panels * width - shape[0], 0, 0});
  return graph.MoveAxis(graph.Reshape(whole, {panels, width, shape[1], shape[2]}), 1, 2);
}

// Integers need a register for the sum of a block beside each total, so their panels are narrower.
int64_t WidthOfPanels(const Dim& columns, bool as_integers, const TargetDescription& target) {
  return as_integers ? 2 * target.vector_bytes / 4 : PanelWidth(columns, kF32, target);
}

// The `gather` of whole rows of codes, if `blocks` dequantises what that picks from a constant.
GatherOp LookUpOf(DequantizeOp blocks, Constants& constants) {
  auto gather = blocks.getCodes().getDefiningOp<GatherOp>();
  if (!gather || blocks.getBits() != 8 || gather.getAxis() != 0 ||
      gather.getIndices().size() != 1 || !constants.Contains(gather.getInput())) {
    return {};
  }
  const Shape& table = ShapeOf(gather.getInput());
  return table.size() == 3 && table[1] == 1 && Mod(table[2], 4) == 0 ? gather : GatherOp();
}

Value LookUpInPanels(GatherOp gather, int64_t width, GraphBuilder& graph) {
  const Shape& shape = ShapeOf(gather.getInput());
  const Dim words = FloorDiv(shape[2], 4);
  const Value panels =
      InPanels(graph.Reshape(gather.getInput(), {shape[0], words, 4}), width, graph);
  // This checks the index against the table, which ends before the last panel does.
  const Value checked = graph.Gather(graph.Iota(shape[0]), {gather.getIndices()[0]}, 0);
  const Term row(graph, graph.InsertAxis(checked, RankOf(checked)));
  const Shape lookups = Join({ShapeOf(checked), Shape{words}});
  const auto spread = [&](Value index) { return graph.Broadcast(index, lookups); };
  const Value codes = graph.Gather(
      panels, {spread(row / Dim(width)), spread(graph.Iota(words)), spread(row % Dim(width))}, 0);
  return graph.Reshape(codes, ShapeOf(gather));
}

Value Multiply(DotOp dot, DequantizeOp blocks, bool as_integers, const TargetDescription& target,
               GraphBuilder& graph) {
  const Shape& shape = ShapeOf(blocks);
  const Dim depth = shape[1] * shape[2];
  const auto bits = static_cast<int64_t>(blocks.getBits());

  Shape beyond(RankOf(dot));
  beyond.back() = depth - dot.depth().front();
  Value lhs =
      graph.Pad(graph.Widen(dot.getLhs()), graph.Scalar(kF32, 0), Shape(beyond.size()), beyond);
  if (as_integers) {
    const int64_t group = std::gcd(shape[2].constant(), kLongestGroup);
    const Shape groups =
        Join({Dims(ShapeOf(lhs)).first(RankOf(lhs) - 1), Shape{FloorDiv(depth, group), group}});
    lhs = graph.Quantize(graph.Reshape(lhs, groups), bits);
  }

  const int64_t width = WidthOfPanels(shape[0], as_integers, target);
  const Value words = graph.Reshape(blocks.getCodes(), {shape[0], FloorDiv(depth * bits, 32), 4});
  const auto per_block = [&](Value tensor) {
    return graph.Reshape(InPanels(tensor, width, graph),
                         {CeilDiv(shape[0], width), shape[1], width});
  };
  const Value codes = InPanels(words, width, graph);
  const Value scales = per_block(blocks.getScales());
  const Value zeros = per_block(blocks.getZeros());
  return graph.create<QuantizedDotOp>(dot.getType(), lhs, codes, scales, zeros, blocks.getBits());
}

}  // namespace

#define GEN_PASS_DEF_MULTIPLYQUANTIZED
#include "compiler/passes/passes.h.inc"

struct MultiplyQuantizedPass : impl::MultiplyQuantizedBase<MultiplyQuantizedPass> {
  using MultiplyQuantizedBase::MultiplyQuantizedBase;

  void Rewrite(mlir::func::FuncOp function) override {
    Constants constants;
    for (DotOp dot : function.getOps<DotOp>()) {
      DequantizeOp blocks = QuantizedMatrixOf(dot.getRhs());
      if (!blocks || !IsWeight(blocks, constants)) continue;
      GraphBuilder graph(dot);
      if (target.rhs_layout != TargetDescription::RhsLayout::kPanels) {
        blocks = mlir::cast<DequantizeOp>(graph.clone(*blocks));
        blocks.getResult().setType(WithShape(dot, ShapeOf(blocks)));
        kWidensAttribute.Set(blocks, graph.getUnitAttr());
        dot.setOperand(1, MatrixOfBlocks(blocks, dot.depth().front(), graph));
        continue;
      }
      const bool as_integers = Rounds(blocks.getBits(), blocks.getRoundsActivations());
      dot.replaceAllUsesWith(Multiply(dot, blocks, as_integers, target, graph));
    }
    for (DequantizeOp blocks : function.getOps<DequantizeOp>()) {
      GatherOp gather = LookUpOf(blocks, constants);
      if (!gather || target.rhs_layout != TargetDescription::RhsLayout::kPanels) continue;
      GraphBuilder graph(gather);
      const int64_t width = WidthOfPanels(ShapeOf(gather.getInput())[0], Rounds(8, true), target);
      gather.replaceAllUsesWith(LookUpInPanels(gather, width, graph));
    }
    RemoveUnused(function);
    MergeEqual(function);
  }

  // Whether the activations that meet such weights are rounded.
  bool Rounds(uint64_t bits, bool model_allows) const {
    return (activations.empty() ? model_allows : activations == "int8") &&
           (bits == 8 ? target.multiplies_bytes : target.multiplies_nibbles);
  }
};

}  // namespace ingot
