// Keeps quantised matrices as small as they are stored. passes.td has an example.

#include <numeric>

#include "compiler/passes/lowering/panels.h"
#include "compiler/passes/lowering/stacked_weights.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/quantized/quantized_matrix.h"
#include "compiler/passes/rewrite.h"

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

  // Integers need a register for the sum of a block beside each total, so their panels are
  // narrower.
  const int64_t width =
      as_integers ? 2 * target.vector_bytes / 4 : PanelWidth(shape[0], kF32, target);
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
      const bool may_round =
          activations.empty() ? blocks.getRoundsActivations() : activations == "int8";
      const bool can_round =
          blocks.getBits() == 8 ? target.multiplies_bytes : target.multiplies_nibbles;
      dot.replaceAllUsesWith(Multiply(dot, blocks, may_round && can_round, target, graph));
    }
    RemoveUnused(function);
    MergeEqual(function);
  }
};

}  // namespace ingot
