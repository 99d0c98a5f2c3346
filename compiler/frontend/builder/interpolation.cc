#include "compiler/frontend/builder/interpolation.h"

namespace ingot::frontend {

Term FoldInside(std::string_view mode, Term positions, const Dim& size) {
  if (mode == "edge") return Clamp(positions, 0.0, size - 1);
  const auto phase = [&](const Dim& period) { return (positions % period + period) % period; };
  if (mode == "wrap") return phase(size);
  const Dim period = mode == "reflect" ? Max(2 * size - 2, 1) : 2 * size;
  const Term ahead = phase(period);
  return Min(ahead, ahead.Lift(mode == "reflect" ? period : period - 1) - ahead);
}

Term LinearWeight(Term distance) { return Max(1.0 - distance, 0.0); }

Term CubicWeight(Term distance, double a) {
  const Term inner = (distance * (a + 2) - (a + 3)) * distance * distance + 1.0;
  const Term outer = (((distance - 5.0) * distance + 8.0) * distance - 4.0) * a;
  return Select(distance < 1.0, inner, Select(distance < 2.0, outer, 0.0));
}

Taps Taps::WithZerosOutside(const Dim& size) const {
  const Term inside = FoldInside("edge", positions, size);
  const Term is_inside = Equal(inside, positions);
  return {inside, Select(is_inside, weights, 0.0), is_inside};
}

Taps TapsAround(Term coordinates, std::string_view mode, Builder& graph) {
  const Term point(graph, graph.InsertAxis(coordinates, RankOf(coordinates)));
  if (mode == "nearest") {
    return {point.Apply(Fn::kRound).As(ElementType::kI64), {graph, graph.Splat(point, 1)}};
  }
  const int64_t radius = mode == "cubic" ? 2 : 1;
  const Term offsets = Term(graph, graph.Iota(2 * radius)) - Dim(radius - 1);
  const Term below = point.Apply(Fn::kFloor);
  const Term distance = Abs(point - below - offsets.As(ElementOf(point)));
  return {below.As(ElementType::kI64) + offsets,
          mode == "cubic" ? CubicWeight(distance, -0.75) : LinearWeight(distance)};
}

Value WeighNeighbours(Value image, const Values& leading, const std::vector<Taps>& taps,
                      Builder& graph) {
  const size_t point_rank = RankOf(leading.front());
  // Gives a tensor an axis of neighbours for each spatial axis, of which it fills one at most.
  const auto spread = [&](Value tensor, size_t axis) {
    const Dims shape = ShapeOf(tensor);
    Shape neighbours(taps.size(), 1);
    if (shape.size() > point_rank) neighbours[axis] = shape.back();
    return Term(graph, graph.Reshape(tensor, Join({shape.first(point_rank), neighbours})));
  };
  Values indices;
  for (const Value index : leading) indices.push_back(spread(index, 0));
  Value weights;
  for (const auto [axis, tap] : llvm::enumerate(taps)) {
    indices.push_back(spread(tap.positions, axis));
    weights = weights ? spread(tap.weights, axis) * weights : spread(tap.weights, axis);
  }
  Shape shape;
  for (const Value index : indices) shape = graph.BroadcastShape(shape, ShapeOf(index));
  for (Value& index : indices) index = graph.Stretch(index, shape);
  Term neighbours(graph, graph.Gather(image, indices, 0));
  for (const auto [axis, tap] : llvm::enumerate(taps)) {
    if (!tap.counted) continue;
    const Value counted = graph.InsertAxis(spread(tap.counted, axis), RankOf(weights));
    neighbours = Select({graph, counted}, neighbours, 0.0);
  }
  return neighbours * graph.InsertAxis(weights, RankOf(weights));
}

Value Interpolate(Value image, const Values& leading, const std::vector<Taps>& taps,
                  Builder& graph) {
  const Value terms = WeighNeighbours(image, leading, taps, graph);
  return graph.Reduce(Fn::kAdd, terms, AxisRange(RankOf(leading.front()), RankOf(terms) - 1));
}

}  // namespace ingot::frontend
