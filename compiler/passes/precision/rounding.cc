#include "compiler/passes/precision/rounding.h"

#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;

Term InBlocks(Value rows, const Dim& block, GraphBuilder& graph) {
  const Shape& shape = ShapeOf(rows);
  return {graph, graph.Reshape(graph.Widen(rows), {shape[0], FloorDiv(shape[1], block), block})};
}

Term OverBlocks(Fn fn, Value blocks, GraphBuilder& graph) {
  return {graph, graph.ReduceInPlace(fn, blocks, {2})};
}

// The least or the greatest of each block's weights and zero.
Term Extreme(Fn fn, Value blocks, GraphBuilder& graph) {
  return OverBlocks(fn, blocks, graph).Apply(fn, 0.0);
}

Term NotZero(Term scale) { return Select(~Equal(scale, 0.0), scale, 1.0); }

Term Steps(Term weights, Term scale) { return (weights / scale).Apply(Fn::kRound); }

Value PackNibbles(Term codes, GraphBuilder& graph) {
  const auto every_other = [&](int64_t first) {
    return Min(Term(graph, graph.SliceAxis(codes.As(kU8), 2, first, kRoundingBlock / 2, 2)), 15.0);
  };
  return every_other(1) * 16.0 + every_other(0);
}

}  // namespace

Codes RoundRowsToBytes(Value rows, GraphBuilder& graph) {
  const Term weights = InBlocks(rows, ShapeOf(rows)[1], graph);
  const Term scale =
      NotZero(Max(Extreme(Fn::kMax, weights, graph), -Extreme(Fn::kMin, weights, graph)) / 127.0);
  return {(Steps(weights, scale) + 128.0).As(kU8), scale, graph.Scalar(kU8, 128)};
}

Codes RoundBlocksWithinRange(Value rows, GraphBuilder& graph) {
  const Term weights = InBlocks(rows, kRoundingBlock, graph);
  const Term low = Extreme(Fn::kMin, weights, graph);
  const Term scale = NotZero((Extreme(Fn::kMax, weights, graph) - low) / 15.0);
  const Term zero = Steps(-low, scale);
  return {PackNibbles(Steps(weights, scale) + zero, graph), scale, zero.As(kU8)};
}

// The codes stand for -8 to 7, so the scale's sign puts a block's largest weight on the longer
// side. Q4_0 puts it at exactly -8. This tries a few places near that, fits a scale to each set of
// codes by least squares, and keeps the best, whose squared error is about a tenth less.
Codes RoundBlocksAroundZero(Value rows, GraphBuilder& graph) {
  const Term weights = InBlocks(rows, kRoundingBlock, graph);
  const Term low = Extreme(Fn::kMin, weights, graph);
  const Term high = Extreme(Fn::kMax, weights, graph);
  const Term peak = NotZero(Select(high > -low, high, low));
  const Term unit = weights / peak;
  Term best = peak.Lift(0.0);
  Term best_fit = best;
  for (const double place : {-8.2, -7.2, -8.6}) {
    const Term steps = Clamp((unit * place).Apply(Fn::kRound), -8.0, 7.0);
    const Term products = OverBlocks(Fn::kAdd, steps * unit, graph);
    const Term scale = products / NotZero(OverBlocks(Fn::kAdd, steps * steps, graph));
    const Term fit = scale * products;
    best = Select(fit <= best_fit, best, scale);
    best_fit = Max(best_fit, fit);
  }
  const Term scale = (best * peak).As(kBF16);
  return {PackNibbles(Steps(weights, NotZero(scale.Widened())) + 8.0, graph), scale,
          graph.Scalar(kU8, 8)};
}

}  // namespace ingot
