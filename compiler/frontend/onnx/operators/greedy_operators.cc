// Operators that pick a best candidate again and again, each as a loop over whole batches.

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

// Of [..., 4]: the least and the greatest coordinate on each of the two axes.
struct Boxes {
  Term low;
  Term high;
};

Boxes Corners(Value boxes, bool centered, Builder& graph) {
  const Term a(graph, graph.SliceAxis(boxes, RankOf(boxes) - 1, 0, 2));
  const Term b(graph, graph.SliceAxis(boxes, RankOf(boxes) - 1, 2, 2));
  return centered ? Boxes{a - b / 2.0, a + b / 2.0} : Boxes{Min(a, b), Max(a, b)};
}

Term IntersectionOverUnion(const Boxes& a, const Boxes& b, Builder& graph) {
  const auto area = [&](Term sides) {
    const auto side = [&](int64_t i) {
      const int64_t last = RankOf(sides) - 1;
      return Term(graph, graph.RemoveAxis(graph.SliceAxis(sides, last, i, 1), last));
    };
    return side(0) * side(1);
  };
  const Term shared = area(Max(Min(a.high, b.high) - Max(a.low, b.low), 0.0));
  return shared / (area(a.high - a.low) + area(b.high - b.low) - shared);
}

// Each iteration selects the best box that is left in every class of every image.
Outputs NonMaxSuppression(const Node& node, Builder& graph) {
  const Term scores = node.InputOfRank(1, 3, 3);
  const Shape& shape = ShapeOf(scores);
  const Value boxes = graph.Conform(node.Input(0), {shape[0], shape[2], 4});
  const auto scalar = [&](size_t position, Term otherwise) {
    return node.HasInput(position) ? node.Scalar(position) : otherwise;
  };
  const bool centered = node.Flag("center_point_box");
  const Term wanted = scalar(2, {graph, graph.DimValue(0)});
  const Term most_overlap = scalar(3, scores.Lift(0.0));
  const Term eligible = node.HasInput(4) ? scores > scalar(4, scores) : Equal(scores, scores);

  const auto select = [&](Body& body, const Dim&, const Values& carried) {
    constexpr double kGone = -std::numeric_limits<double>::infinity();
    const Term left(body, carried[0]);
    const Term ranked = Max(Term(body, body.Capture(scores)), std::numeric_limits<float>::lowest());
    const Term best = Best(Select(left, ranked, kGone), body);
    const Term found(body, body.ReduceInPlace(Fn::kMax, left, {2}));
    const Value all = body.Capture(boxes);
    const Term overlap =
        IntersectionOverUnion(Corners(Pick(all, best, body), centered, body),
                              Corners(body.InsertAxis(all, 1), centered, body), body);
    const Term gone =
        (overlap > body.Capture(most_overlap)) | Equal(best, body.Coordinates(ShapeOf(left), 2));
    const Term remaining = left & ~gone;
    return Iteration{
        {remaining}, {Select(found, best, -1.0)}, body.Reduce(Fn::kMax, remaining, {0, 1, 2})};
  };
  const Dim limit = graph.SizeOf(Clamp(wanted, 0.0, shape[2]), shape[2].range().max);
  if (limit == 0) return graph.Broadcast(graph.DimValue(0), {0, 3});
  const Value rounds = Repeat(graph, {.limit = limit, .initial = {eligible}}, select)[1];

  const Dim count = ShapeOf(rounds)[0];
  const Term picks(graph, graph.MergeAxesFrom(graph.MoveAxis(rounds, 0, 3), 0));
  const Term valid = picks >= 0.0;
  const Dim selected = graph.SizeOf(graph.Reduce(Fn::kAdd, valid.As(ElementType::kI64), {0}));
  const Term places(graph, graph.Sort(valid, selected, /*descending=*/true));
  const Term group = places / count;
  Values columns = {group / shape[1], group % shape[1], graph.Gather(picks, {places}, 0)};
  for (Value& column : columns) column = graph.InsertAxis(column, 1);
  return graph.Append(columns, 1);
}

}  // namespace

OperatorTable GreedyOperators() { return {{"Det", Det}, {"NonMaxSuppression", NonMaxSuppression}}; }

}  // namespace ingot::frontend::onnx
