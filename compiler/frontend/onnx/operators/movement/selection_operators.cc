// Operators that select elements by their values, so that data may decide how many there are.

#include "compiler/frontend/builder/control_flow.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

Outputs TopK(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const int64_t axis = node.AxisAttribute(-1, RankOf(x));
  const int64_t last = RankOf(x) - 1;
  const Dim k = node.HasInput(1) ? graph.SizeOf(node.Indices(1)) : node.Get<int64_t>("k");
  graph.RequireAtMost(0, k);
  graph.RequireAtMost(k, ShapeOf(x)[axis]);
  node.IgnoreAttributes({"sorted"});  // Without it any order will do, and so this one.
  const Value sorted = graph.Sort(graph.MoveAxis(x, axis, last), k, node.Flag("largest", true));
  const Value positions = graph.MoveAxis(sorted, last, axis);
  return Values{graph.Gather(x, graph.IndicesAlong(positions, axis), 0), positions};
}

Outputs NonZero(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const Dims shape = ShapeOf(x);
  const Term flat(graph, graph.PositionsOf(graph.MergeAxesFrom(x.As(ElementType::kBool), 0)));
  if (shape.empty()) return graph.Broadcast(flat, {0, ShapeOf(flat)[0]});
  Values rows;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    rows.push_back(graph.InsertAxis(flat / Product(shape.subspan(axis + 1)) % shape[axis], 0));
  }
  return graph.Concat(rows, 0);
}

struct Slices {
  Value tensor;
  int64_t axis;
};

// Input 0 and the attribute `axis`. Without that, the input is taken as one long vector.
Slices ReadSlices(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  if (!node.Find<int64_t>("axis")) return {graph.MergeAxesFrom(x, 0), 0};
  return {x, node.AxisAttribute(0, RankOf(x))};
}

Outputs Compress(const Node& node, Builder& graph) {
  const auto [x, axis] = ReadSlices(node, graph);
  const Value mask = node.InputOfRank(1, 1, 1).As(ElementType::kBool);
  return graph.Gather(x, {graph.PositionsOf(mask)}, axis);
}

// Puts the rows of a matrix in lexical order, by a stable sort on each column from the last.
Value OrderOfRows(Value rows, Builder& graph) {
  const Dim count = ShapeOf(rows)[0];
  const Dim width = ShapeOf(rows)[1];
  if (width == 1) return graph.Sort(graph.Reshape(rows, {count}), count, /*descending=*/false);
  const auto by_column = [&](Body& body, const Dim& counter, const Values& carried) {
    const Value columns = body.Transpose(body.Capture(rows), {1, 0});
    const Value column = body.Row(columns, ShapeOf(columns)[0] - 1 - counter);
    const Value order = carried[0];
    const Value finer = body.Sort(body.Gather(column, {order}, 0), ShapeOf(order)[0], false);
    return Iteration{.carried = {body.Gather(order, {finer}, 0)}};
  };
  return Repeat(graph, {.limit = width, .initial = {graph.Iota(count)}}, by_column)[0];
}

// result[order[i]] = values[i]
Value Unsort(Value values, Value order, Builder& graph) {
  return graph.Scatter(std::nullopt, graph.Splat(values, 0), {order}, values, 0);
}

// Sorting brings equal slices together in runs, each led by the one that came first.
Outputs Unique(const Node& node, Builder& graph) {
  const auto [x, axis] = ReadSlices(node, graph);
  const Value rows = graph.MergeAxesFrom(graph.MoveAxis(x, axis, 0), 1);
  const Value order = OrderOfRows(rows, graph);
  const Term position(graph, graph.Iota(ShapeOf(rows)[0]));
  const Term sorted(graph, graph.Gather(rows, {order}, 0));
  const Term differs = ~Equal(sorted, graph.Gather(sorted, {position - 1.0}, 0));
  const Term leads = Equal(position, 0.0) | Term(graph, graph.Reduce(Fn::kMax, differs, {1}));

  Value firsts = graph.Gather(order, {graph.PositionsOf(leads)}, 0);
  Value runs = Term(graph, graph.Scan(Fn::kAdd, leads.As(ElementType::kI64))) - 1.0;
  if (!node.Flag("sorted", true)) {
    const Dim count = ShapeOf(firsts)[0];
    const Value as_met = graph.Sort(firsts, count, /*descending=*/false);
    firsts = graph.Gather(firsts, {as_met}, 0);
    runs = graph.Gather(Unsort(graph.Iota(count), as_met, graph), {runs}, 0);
  }
  const Value counts =
      graph.Scatter(Fn::kAdd, graph.Splat(firsts, 0), {runs}, graph.Splat(runs, 1), 0);
  return Values{graph.Gather(x, {firsts}, axis), firsts, Unsort(runs, order, graph), counts};
}

}  // namespace

OperatorTable SelectionOperators() {
  return {
      {"Compress", Compress},
      {"NonZero", NonZero},
      {"TopK", TopK},
      {"Unique", Unique},
  };
}

}  // namespace ingot::frontend::onnx
