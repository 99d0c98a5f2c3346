// Operators that pick or place elements by their indices.

#include "compiler/import/operators.h"

namespace ingot::onnx {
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

Outputs GatherElements(const Node& node, Builder& graph) {
  const int64_t rank = RankOf(node.Input(0));
  const int64_t chosen = node.AxisAttribute(0, rank);
  const Value indices = node.Indices(1);
  if (RankOf(indices) != rank) Reject("the indices have {} axes, not {}", RankOf(indices), rank);
  Values coordinates;
  for (int64_t axis = 0; axis < rank; ++axis) {
    coordinates.push_back(axis == chosen ? indices : graph.Coordinates(ShapeOf(indices), axis));
  }
  return graph.Gather(node.Input(0), coordinates, 0);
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

Outputs GatherND(const Node& node, Builder& graph) {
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
  for (int64_t i = 0; i < length; ++i) {
    coordinates.push_back(graph.Reshape(graph.SliceAxis(indices, last, i, 1), lookups));
  }
  return graph.Gather(data, coordinates, 0);
}

// Turns a scatter around. Each result holds, for every place in `sizes`, the number of an update to
// it or -1; there are as many as one place has updates, or just one if the last update wins.
std::vector<HostTensor> UpdatesByPlace(const HostTensor& indices, const Sizes& sizes,
                                       bool last_wins) {
  const int64_t places = CountElements(sizes);
  std::vector<HostTensor> rounds;
  std::vector<size_t> seen(places);
  for (int64_t update = 0; update < indices.count() / std::ssize(sizes); ++update) {
    int64_t place = 0;
    for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
      const auto index = indices.Get<int64_t>(update * std::ssize(sizes) + axis);
      const int64_t size = sizes[axis];
      if (index < -size || index >= size) {
        Reject("index {} is out of range for an axis of size {}", index, size);
      }
      place = place * size + (index < 0 ? index + size : index);
    }
    const size_t round = last_wins ? 0 : seen[place]++;
    if (round == rounds.size()) {
      if (std::ssize(rounds) * places >= kMostFoldedElements) Reject("too many indices repeat");
      HostTensor& empty = rounds.emplace_back(ElementType::kI64, sizes);
      for (int64_t i = 0; i < places; ++i) empty.Set(i, int64_t{-1});
    }
    rounds[round].Set(place, update);
  }
  return rounds;
}

Outputs ScatterND(const Node& node, Builder& graph) {
  static const std::map<std::string_view, Fn> kReductions = {
      {"add", Fn::kAdd}, {"mul", Fn::kMul}, {"max", Fn::kMax}, {"min", Fn::kMin}};
  const std::string_view reduction = node.Choice("reduction", {"none", "add", "mul", "max", "min"});
  Term data = node.Input(0);
  const int64_t length = TupleLength(node, RankOf(data));
  const Dims addressed = Dims(ShapeOf(data)).first(length);
  const Dims rest = Dims(ShapeOf(data)).subspan(length);
  if (!IsStatic(addressed) || Product(addressed).constant() > kMostFoldedElements) {
    Reject("the axes to index, {}, must be fixed and hold at most {} places", ToString(addressed),
           kMostFoldedElements);
  }
  Sizes sizes;
  for (const Dim& size : addressed) sizes.push_back(size.constant());

  const Dims lookups = Dims(ShapeOf(node.Indices(1))).first(RankOf(node.Input(1)) - 1);
  const Value updates = graph.Reshape(graph.Conform(node.Input(2), Join({lookups, rest})),
                                      Join({Shape{Product(lookups)}, rest}));
  for (const HostTensor& round : UpdatesByPlace(node.KnownTensor(1), sizes, reduction == "none")) {
    const Term sources(graph, graph.Stored(node.name() + "/sources", round));
    const Term updated(graph,
                       graph.Reshape(sources >= 0.0, Join({addressed, Shape(rest.size(), 1)})));
    const Term update(graph, graph.Gather(updates, {sources}, 0));
    data =
        Select(updated,
               reduction == "none" ? update : data.Apply(kReductions.at(reduction), update), data);
  }
  return data;
}

Outputs OneHot(const Node& node, Builder& graph) {
  const int64_t axis = node.AxisAttribute(-1, RankOf(node.Input(0)) + 1);
  const Value depth_value = graph.Regroup(node.Input(1).As(ElementType::kI64), {});
  const Dim depth = node.KnownDims(depth_value, 1)[0];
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
      {"Gather", Gather}, {"GatherElements", GatherElements}, {"GatherND", GatherND},
      {"OneHot", OneHot}, {"ScatterND", ScatterND},           {"Trilu", Trilu},
  };
}

}  // namespace ingot::onnx
