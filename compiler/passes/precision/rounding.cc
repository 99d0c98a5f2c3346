#include "compiler/passes/precision/rounding.h"

#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;

Term InBlocks(Value rows, const Dim& block, GraphBuilder& graph) {
  const Shape& shape = ShapeOf(rows);
  const Dim blocks = CeilDiv(shape[1], block);
  const Value whole =
      graph.Pad(graph.Widen(rows), graph.Scalar(kF32, 0), Shape(2), {0, blocks * block - shape[1]});
  return {graph, graph.Reshape(whole, {shape[0], blocks, block})};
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
  const Term weights =
      InBlocks(rows, CeilDiv(ShapeOf(rows)[1], kRoundingBlock) * kRoundingBlock, graph);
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

Codes RoundBlocksAroundZero(Value rows, GraphBuilder& graph) {
  const Term weights = InBlocks(rows, kRoundingBlock, graph);
  auto rounded = graph.create<RoundBlocksOp>(TypeOf(weights), weights);
  rounded.getResult().setType(*rounded.InferType());
  const auto byte_of_scale = [&](int64_t which) {
    return Term(graph, graph.SliceAxis(rounded, 2, kRoundingBlock / 2 + which, 1)).As(kU16);
  };
  return {graph.SliceAxis(rounded, 2, 0, kRoundingBlock / 2),
          graph.Bitcast(byte_of_scale(1) * 256.0 + byte_of_scale(0), kBF16),
          graph.Scalar(kU8, RoundBlocksOp::kZero)};
}

}  // namespace ingot
