// Rounds the weights of matmuls to integers. passes.td has an example.

#include "compiler/passes/lowering/compact_weights.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;

constexpr int64_t kBlock = 32;

Value Quantize(Value matrix, int64_t bits, GraphBuilder& graph) {
  const Shape& shape = ShapeOf(matrix);
  const Dim block = bits == 4 ? kBlock : shape[0];
  const Shape blocks = {FloorDiv(shape[0], block), block, shape[1]};
  const Term weights(graph, graph.Reshape(matrix, blocks));
  const auto extreme = [&](Fn fn) {
    return Term(graph, graph.ReduceInPlace(fn, weights, {1})).Apply(fn, 0.0);
  };
  const auto widened = [&](Value part) {
    return Term(graph, graph.Reshape(graph.Broadcast(part, blocks), shape)).As(kF32);
  };
  const Term low = extreme(Fn::kMin);
  const Term high = extreme(Fn::kMax);
  const Term step = bits == 4 ? (high - low) / 15.0 : Max(high, -low) / 127.0;
  const Term scale = Select(step > 0.0, step, 1.0);
  const Term steps = (weights / scale).Apply(Fn::kRound);
  if (bits == 8) return widened(steps.As(kI8)) * widened(scale);
  const Term zero = (-low / scale).Apply(Fn::kRound);
  const Term integers = Min((steps + zero).As(kU8), 15.0).Apply(Fn::kAnd, 15.0);
  return (widened(integers) - widened(zero.As(kU8))) * widened(scale);
}

}  // namespace

#define GEN_PASS_DEF_QUANTIZEWEIGHTS
#include "compiler/passes/passes.h.inc"

struct QuantizeWeightsPass : impl::QuantizeWeightsBase<QuantizeWeightsPass> {
  using QuantizeWeightsBase::QuantizeWeightsBase;

  void Rewrite(mlir::func::FuncOp function) override {
    if (bits != 4 && bits != 8) return Fail(BadInput("weights can have 4 or 8 bits"));
    Constants constants;
    for (DotOp dot : function.getOps<DotOp>()) {
      const Value matrix = dot.getRhs();
      if (RankOf(matrix) != 2 || ElementOf(matrix) != kF32 || !constants.Contains(matrix) ||
          Product(ShapeOf(matrix)) == 0 || Mod(ShapeOf(matrix)[0], kBlock) != 0 ||
          IsQuantized(matrix)) {
        continue;
      }
      GraphBuilder graph(dot);
      dot.setOperand(1, Quantize(matrix, bits, graph));
    }
    MergeEqual(function);
  }
};

}  // namespace ingot
