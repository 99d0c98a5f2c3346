// Operators that pick a best candidate again and again.

#include "compiler/frontend/builder/control_flow.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

// The position of the first greatest element of each row, with the last axis kept.
Term Best(Term rows, Builder& graph) { return {graph, graph.Sort(rows, 1, /*descending=*/true)}; }

// rows[b, positions[b, ...], ...]
Term Pick(Value rows, Value positions, Builder& graph) {
  return {graph, graph.Gather(rows, {graph.Coordinates(ShapeOf(positions), 0), positions}, 0)};
}

// Gaussian elimination with partial pivoting.
Outputs Det(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 2, kMostAxes);
  const Shape batch = Join({Dims(ShapeOf(x)).first(RankOf(x) - 2)});
  const Dim n = graph.Unify(ShapeOf(x)[batch.size()], ShapeOf(x).back());
  const Value square = graph.Conform(x.Widened(), Join({batch, Shape{n, n}}));
  const Value matrices = graph.Reshape(square, {Product(batch), n, n});
  const Value ones = graph.Broadcast(graph.Scalar(ElementOf(matrices), 1), {Product(batch), 1});

  const auto eliminate = [&](Body& body, const Dim& k, const Values& carried) {
    const auto column = [&](Value matrix) {
      return Term(body, body.RemoveAxis(body.SliceAxis(matrix, 2, k, 1), 2));
    };
    const Term rows(body, body.Coordinates(ShapeOf(column(carried[0])), 1));
    const Term best = Best(Select(rows >= k, Abs(column(carried[0])), -1.0), body);
    const Term order = Select(Equal(rows, k), best, Select(Equal(rows, best), rows.Lift(k), rows));
    const Term swapped = Pick(carried[0], order, body);
    const Term pivot(body, body.SliceAxis(column(swapped), 1, k, 1));
    const Term factors = Select((rows > k) & ~Equal(pivot, 0.0), column(swapped) / pivot, 0.0);
    const Term pivot_row(body, body.SliceAxis(swapped, 1, k, 1));
    return Iteration{{swapped - pivot_row * body.InsertAxis(factors, 2),
                      Select(Equal(best, k), pivot, -pivot) * carried[1]}};
  };
  const Values results = Repeat(graph, {.limit = n, .initial = {matrices, ones}}, eliminate);
  return graph.Cast(graph.Reshape(results[1], batch), ElementOf(x));
}

// [..., 4]: the least coordinate on each of the two axes, and then the greatest.
Value Corners(Value boxes, bool centered, Builder& graph) {
  const Term a(graph, graph.SliceAxis(boxes, 2, 0, 2));
  const Term b(graph, graph.SliceAxis(boxes, 2, 2, 2));
  return graph.Concat(centered ? Values{a - b / 2.0, a + b / 2.0} : Values{Min(a, b), Max(a, b)},
                      2);
}

// For each class of each image, the positions of the eligible boxes by falling score, and then -1.
Value Candidates(Term scores, Term eligible, Builder& graph) {
  constexpr double kLast = -std::numeric_limits<double>::infinity();
  const Term counts(graph, graph.ReduceInPlace(Fn::kAdd, eligible.As(ElementType::kI64), {2}));
  const Term longest(graph, graph.Reduce(Fn::kMax, counts, {0, 1, 2}));
  const Dim length = graph.SizeOf(Max(longest, 0.0), ShapeOf(scores)[2].range().max);
  const Term ranked = Max(scores, std::numeric_limits<float>::lowest());
  const Term order(graph, graph.Sort(Select(eligible, ranked, kLast), length, /*descending=*/true));
  return Select(counts > graph.Iota(length), order, -1.0);
}

Outputs NonMaxSuppression(const Node& node, Builder& graph) {
  const Term scores = node.InputOfRank(1, 3, 3);
  const Shape& shape = ShapeOf(scores);
  const Value boxes = graph.Conform(node.Input(0), {shape[0], shape[2], 4});
  const auto scalar = [&](size_t position, Term otherwise) {
    return node.HasInput(position) ? node.Scalar(position) : otherwise;
  };
  const Value corners = Corners(boxes, node.Flag("center_point_box"), graph);
  const Term wanted = scalar(2, {graph, graph.DimValue(0)});
  const Term most_overlap = scalar(3, scores.Lift(0.0));
  const Term eligible = node.HasInput(4) ? scores > scalar(4, scores) : Equal(scores, scores);
  const Dim limit = graph.SizeOf(Clamp(wanted, 0.0, shape[2]), shape[2].range().max);
  if (limit == 0) return graph.Broadcast(graph.DimValue(0), {0, 3});

  const Value candidates = Candidates(scores, eligible, graph);
  const Dim most = Min(limit, ShapeOf(candidates)[2]);
  const Term kept(graph,
                  graph.MergeAxesFrom(graph.Suppress(corners, candidates, most_overlap, most), 0));
  const Term places(graph, graph.PositionsOf(kept >= 0.0));
  const Term list = places / most;
  Values columns = {list / shape[1], list % shape[1], graph.Gather(kept, {places}, 0)};
  for (Value& column : columns) column = graph.InsertAxis(column, 1);
  return graph.Append(columns, 1);
}

}  // namespace

OperatorTable GreedyOperators() { return {{"Det", Det}, {"NonMaxSuppression", NonMaxSuppression}}; }

}  // namespace ingot::frontend::onnx
