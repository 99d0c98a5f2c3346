// Operators that pick a best candidate again and again.

#include "compiler/frontend/builder/control_flow.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

// rows[b, ..., positions[b]], with the last axis kept.
Term Pick(Value rows, Value positions, Builder& graph) {
  const int64_t last = RankOf(rows) - 1;
  const Value turned = graph.MoveAxis(rows, last, 1);
  const Value picked = graph.Gather(turned, {graph.Iota(ShapeOf(rows)[0]), positions}, 0);
  return {graph, graph.InsertAxis(picked, last)};
}

// Gaussian elimination by columns. The pivot is the largest element of the first row, which then
// leaves the matrix. No columns are swapped: each free one before the pivot's changes the sign.
Outputs Det(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 2, kMostAxes);
  const Shape batch = Join({Dims(ShapeOf(x)).first(RankOf(x) - 2)});
  const Dim n = graph.Unify(ShapeOf(x)[batch.size()], ShapeOf(x).back());
  const Value square = graph.Conform(x.Widened(), Join({batch, Shape{n, n}}));
  const Value matrices = graph.Reshape(square, {Product(batch), n, n});
  const Value one = graph.Scalar(ElementOf(matrices), 1);
  const Values initial = {matrices, graph.Broadcast(one, {Product(batch), n}),
                          graph.Broadcast(one, {Product(batch), 1})};

  const auto eliminate = [&](Body& body, const Dim&, const Values& carried) {
    const Dim rows = ShapeOf(carried[0])[1];
    body.RequireAtMost(1, rows);
    const Term row(body, body.RemoveAxis(body.SliceAxis(carried[0], 1, 0, 1), 1));
    const Term rest(body, body.SliceAxis(carried[0], 1, 1, Max(rows - 1, 0)));
    const Term free(body, carried[1]);  // 1 for each column that has had no pivot, and else 0.
    const Term best(body, body.PositionOfExtreme(Fn::kMax, Select(free > 0.0, Abs(row), -1.0), 1));
    const Value position = body.RemoveAxis(best, 1);
    const Term pivot = Pick(row, position, body);
    const Term column(body, body.Coordinates(ShapeOf(row), 1));
    const Term passed(
        body, body.ReduceInPlace(Fn::kMul, Select(column < best, 1.0 - free * 2.0, 1.0), {1}));
    const Term factors = Select(~Equal(pivot, 0.0), row / pivot, 0.0);
    return Iteration{{rest - Pick(rest, position, body) * body.InsertAxis(factors, 1),
                      Select(~Equal(column, best), free, 0.0), pivot * passed * carried[2]}};
  };
  const Values results = Repeat(graph, {.limit = n, .initial = initial}, eliminate);
  return graph.Cast(graph.Reshape(results[2], batch), ElementOf(x));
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
