#include "compiler/frontend/builder/attention.h"

#include "compiler/frontend/builder/rejection.h"

namespace ingot::frontend {
namespace {

// Gives each head of the queries its own copy of the keys or values that its group shares.
Value RepeatHeads(Value x, const Shape& target, Builder& graph) {
  const Dim heads = ShapeOf(x)[1];
  if (heads == 0) Reject("the keys and values have no heads");
  const Value shared =
      graph.InsertAxis(graph.Conform(x, {target[0], heads, target[2], target[3]}), 2);
  const Dim group = FloorDiv(target[1], heads);
  return graph.Regroup(graph.Broadcast(shared, {target[0], heads, group, target[2], target[3]}),
                       target);
}

}  // namespace

Value SplitHeads(Value x, const Dim& heads, Builder& graph) {
  const Shape& shape = ShapeOf(x);
  if (heads == 0) Reject("{} has no heads", ToString(TypeOf(x)));
  return graph.Transpose(graph.Regroup(x, {shape[0], shape[1], heads, FloorDiv(shape[2], heads)}),
                         {0, 2, 1, 3});
}

Value JoinHeads(Value x, Builder& graph) {
  return graph.MergeAxesFrom(graph.Transpose(x, {0, 2, 1, 3}), 2);
}

Term Scores(Value queries, Value keys, std::optional<double> scale, Builder& graph) {
  queries = graph.Widen(queries);
  const Shape& shape = ShapeOf(queries);
  keys = RepeatHeads(graph.Cast(keys, ElementOf(queries)),
                     {shape[0], shape[1], ShapeOf(keys)[2], shape[3]}, graph);
  const Term products(graph, graph.Dot(queries, graph.Transpose(keys, {0, 1, 3, 2})));
  return products * (scale ? products.Lift(*scale) : 1.0 / Sqrt(products.Lift(shape[3])));
}

Term Exclude(Term scores, Term allowed, double penalty) {
  return scores + Select(allowed, scores.Lift(0.0), penalty);
}

Term ExcludeFuture(Term scores, const Dim& past, Builder& graph) {
  const Term query(graph, graph.Coordinates(ShapeOf(scores), 2));
  const Term key(graph, graph.Coordinates(ShapeOf(scores), 3));
  return Exclude(scores, key <= query + past);
}

Term Mix(Value weights, Value values, Builder& graph) {
  const Shape& shape = ShapeOf(weights);
  values = RepeatHeads(graph.Cast(values, ElementOf(weights)),
                       {shape[0], shape[1], shape[3], ShapeOf(values)[3]}, graph);
  return {graph, graph.Dot(weights, values)};
}

Value Rotate(Value x, Value cos, Value sin, const Dim& pairs, bool interleaved, Builder& graph) {
  const Value wide = graph.Widen(x);
  const Shape& shape = ShapeOf(x);
  const Dim rotated = pairs * 2;
  graph.RequireAtMost(rotated, shape[3]);
  for (Value* table : {&cos, &sin}) {
    *table = graph.InsertAxis(graph.Stretch(graph.Widen(*table), {shape[0], shape[2], pairs}), 1);
  }
  const int64_t step = interleaved ? 2 : 1;
  const Term real(graph, graph.SliceAxis(wide, 3, 0, pairs, step));
  const Term imaginary(graph, graph.SliceAxis(wide, 3, interleaved ? 1 : pairs, pairs, step));
  Values parts = {real * cos - imaginary * sin, real * sin + imaginary * cos};
  if (interleaved) {
    for (Value& part : parts) part = graph.InsertAxis(part, 4);
    parts = {graph.MergeAxesFrom(graph.Concat(parts, 4), 3)};
  }
  if (rotated != shape[3]) parts.push_back(graph.SliceAxis(wide, 3, rotated, shape[3] - rotated));
  return graph.Cast(graph.Concat(parts, 3), ElementOf(x));
}

}  // namespace ingot::frontend
