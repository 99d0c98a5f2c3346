// Operators that pick or place elements by their indices.

#include "compiler/frontend/builder/interpolation.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

Outputs Gather(const Node& node, Builder& graph) {
  const Term data = node.Input(0);
  const Term indices = node.Indices(1);
  const int64_t axis = node.AxisAttribute(0, RankOf(data));
  // Once the axis is known not to be empty, taking its first or last element is a slice.
  const std::optional<HostTensor> index = SplatOf(indices);
  if (index && Product(ShapeOf(indices)) == 1 && !ShapeOf(data)[axis].is_constant() &&
      (index->Get<int64_t>(0) == 0 || index->Get<int64_t>(0) == -1)) {
    graph.RequireAtMost(1, ShapeOf(data)[axis]);
  }
  return graph.Gather(data, {indices}, axis);
}

// What input 1 of GatherElements and ScatterElements addresses.
Values ElementIndices(const Node& node, Builder& graph) {
  const int64_t rank = RankOf(node.Input(0));
  const Value indices = node.Indices(1);
  if (RankOf(indices) != rank) Reject("the indices have {} axes, not {}", RankOf(indices), rank);
  const int64_t axis = node.AxisAttribute(0, rank);
  // Indices that repeat along whole last axes, as a graph network's do, address rows.
  auto broadcast = indices.getDefiningOp<BroadcastOp>();
  int64_t kept = rank;
  while (broadcast && kept > axis + 1 && ShapeOf(broadcast.getInput())[kept - 1] == 1 &&
         ShapeOf(indices)[kept - 1] == ShapeOf(node.Input(0))[kept - 1]) {
    --kept;
  }
  if (kept == rank) return graph.IndicesAlong(indices, axis);
  const auto leading = [&](Value tensor) { return Join({Dims(ShapeOf(tensor)).first(kept)}); };
  const Value rows = graph.Reshape(broadcast.getInput(), leading(broadcast.getInput()));
  return graph.IndicesAlong(graph.Broadcast(rows, leading(indices)), axis);
}

Outputs GatherElements(const Node& node, Builder& graph) {
  return graph.Gather(node.Input(0), ElementIndices(node, graph), 0);
}

// The length of the index tuples in input 1, which may address `most` axes.
int64_t TupleLength(const Node& node, int64_t most) {
  const Dim length = ShapeOf(node.InputOfRank(1, 1, kMostAxes)).back();
  if (!length.is_constant() || length.constant() < 1 || length.constant() > most) {
    Reject("the indices' last size is {}, but must be fixed, from 1 to {}", length.ToString(),
           most);
  }
  return length.constant();
}

// What input 1 of GatherND and ScatterND addresses.
Values TupleIndices(const Node& node, Builder& graph) {
  const Term data = node.Input(0);
  const Term indices = node.Indices(1);
  const int64_t last = RankOf(indices) - 1;
  const int64_t batch_rank = Axis(node.Int("batch_dims", 0), RankOf(indices));
  const int64_t length = TupleLength(node, RankOf(data) - batch_rank);
  const Shape lookups = Join({Dims(ShapeOf(indices)).first(last)});
  Values coordinates;
  for (int64_t axis = 0; axis < batch_rank; ++axis) {
    graph.Unify(lookups[axis], ShapeOf(data)[axis]);
    coordinates.push_back(graph.Coordinates(lookups, axis));
  }
  // An exporter joins the indices of x[i, j] only for this operator to take them apart.
  auto joined = indices.getDefiningOp<ConcatOp>();
  const bool has_parts = joined && std::ssize(joined.getInputs()) == length &&
                         llvm::all_of(joined.getInputs(), [&](Value part) {
                           return ShapeOf(part) == Join({lookups, Shape{1}});
                         });
  for (int64_t i = 0; i < length; ++i) {
    const Value part = has_parts ? joined.getInputs()[i] : graph.SliceAxis(indices, last, i, 1);
    coordinates.push_back(graph.Reshape(part, lookups));
  }
  return coordinates;
}

Outputs GatherND(const Node& node, Builder& graph) {
  return graph.Gather(node.Input(0), TupleIndices(node, graph), 0);
}

// The mean of each element and its updates. That of integers is rounded down.
Value ScatterMean(Term data, const Values& indices, Value updates, Builder& graph) {
  const ElementType type = ElementOf(data);
  if (type == ElementType::kBool) Reject("booleans have no mean");
  const ElementType whole = type == ElementType::kU64 ? type : ElementType::kI64;
  const ElementType wide = IsFloat(type) ? ElementType::kF64 : whole;
  const auto sum = [&](Value first, Value others) {
    return Term(graph, graph.Scatter(Fn::kAdd, first, indices, others, 0));
  };
  const Term first = data.As(wide);
  const Value others = graph.Cast(updates, wide);
  const Term count = sum(graph.Splat(first, 1), graph.Splat(others, 1));
  // Each term is divided first, so that no sum overflows.
  const Term share(graph, graph.Gather(count, indices, 0));
  const Term mean = sum(first / count, Term(graph, others) / share);
  if (IsFloat(type)) return mean.As(type);
  const Term rest = sum(first % count, Term(graph, others) % share);
  return (mean + rest / count - (rest % count < 0.0).As(wide)).As(type);
}

template <Values (*kIndices)(const Node& node, Builder& graph)>
Outputs Scatter(const Node& node, Builder& graph) {
  static const std::map<std::string_view, std::optional<Fn>> kReductions = {{"none", std::nullopt},
                                                                            {"add", Fn::kAdd},
                                                                            {"mul", Fn::kMul},
                                                                            {"max", Fn::kMax},
                                                                            {"min", Fn::kMin}};
  const Term data = node.Input(0);
  const Values indices = kIndices(node, graph);
  const Shape places = Join({ShapeOf(indices[0]), Dims(ShapeOf(data)).subspan(indices.size())});
  const Value updates = graph.Conform(node.Input(2), places);
  const std::string_view reduction =
      node.Choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction == "mean") return ScatterMean(data, indices, updates, graph);
  std::optional<Fn> fn = kReductions.at(reduction);
  if (ElementOf(data) == ElementType::kBool && fn == Fn::kAdd) fn = Fn::kMax;
  if (ElementOf(data) == ElementType::kBool && fn == Fn::kMul) fn = Fn::kMin;
  return graph.Scatter(fn, data, indices, updates, 0);
}

Outputs TensorScatter(const Node& node, Builder& graph) {
  const Term cache = node.InputOfRank(0, 2, kMostAxes);
  const int64_t axis = node.AxisAttribute(-2, RankOf(cache));
  if (axis == 0) Reject("the axis must not be that of the batch");
  Shape shape = ShapeOf(cache);
  shape[axis] = ShapeOf(node.InputOfRank(1, RankOf(cache), RankOf(cache)))[axis];
  Term positions(graph, graph.Iota(shape[axis]));
  if (node.HasInput(2)) {
    positions = positions + graph.Along(graph.Conform(node.Indices(2), {shape[0]}), 0, axis + 1);
  }
  if (node.Choice("mode", {"linear", "circular"}) == "circular") {
    graph.RequireAtMost(shape[axis], ShapeOf(cache)[axis]);
    positions = FoldInside("wrap", positions, ShapeOf(cache)[axis]);
  }
  const Value places = graph.Stretch(graph.WithoutWrapping(positions, ShapeOf(cache)[axis]),
                                     Join({Dims(shape).first(axis + 1)}));
  return graph.Scatter(std::nullopt, cache, graph.IndicesAlong(places, axis),
                       graph.Conform(node.Input(1), shape), 0);
}

Outputs ReverseSequence(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 2, kMostAxes);
  const int64_t time_axis = Axis(node.Int("time_axis", 0), 2);
  const int64_t batch_axis = Axis(node.Int("batch_axis", 1), 2);
  if (time_axis == batch_axis) Reject("time_axis and batch_axis must differ");
  const Value lengths = graph.Conform(node.Indices(1), {ShapeOf(x)[batch_axis]});
  const Term length(graph, graph.Along(lengths, batch_axis, 2));
  const Term time(graph, graph.Along(graph.Iota(ShapeOf(x)[time_axis]), time_axis, 2));
  const Term source = Select(time < length, length - 1.0 - time, time);
  return graph.Gather(x, graph.IndicesAlong(source, time_axis), 0);
}

Outputs OneHot(const Node& node, Builder& graph) {
  const int64_t axis = node.AxisAttribute(-1, RankOf(node.Input(0)) + 1);
  const Dim depth = graph.SizeOf(node.Input(1));
  graph.RequireAtMost(1, depth);
  const Term index(graph, graph.InsertAxis(node.Input(0).As(ElementType::kI64), axis));
  const Value classes = graph.Along(graph.Iota(depth), axis, RankOf(index));
  const Value values = graph.Conform(node.Input(2), {2});
  const Term off(graph, graph.SliceAxis(values, 0, 0, 1));
  const Term on(graph, graph.SliceAxis(values, 0, 1, 1));
  return Select(Equal(Select(index < 0.0, index + depth, index), classes), on, off);
}

Outputs Trilu(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 2, kMostAxes);
  const Shape matrix = Join({Dims(ShapeOf(x)).last(2)});
  const Term diagonal = Term(graph, graph.Coordinates(matrix, 1)) - graph.Coordinates(matrix, 0);
  const Value k = node.HasInput(1) ? graph.Regroup(node.Indices(1), {}) : graph.DimValue(0);
  return Select(node.Flag("upper", true) ? diagonal >= k : diagonal <= k, x, 0.0);
}

}  // namespace

OperatorTable IndexingOperators() {
  return {
      {"Gather", Gather},
      {"GatherElements", GatherElements},
      {"GatherND", GatherND},
      {"OneHot", OneHot},
      {"ReverseSequence", ReverseSequence},
      {"Scatter", Scatter<ElementIndices>},
      {"ScatterElements", Scatter<ElementIndices>},
      {"ScatterND", Scatter<TupleIndices>},
      {"TensorScatter", TensorScatter},
      {"Trilu", Trilu},
  };
}

}  // namespace ingot::frontend::onnx
