// Operators that cut tensors into parts or join parts.

#include <algorithm>

#include "compiler/import/known_number.h"
#include "compiler/import/operators.h"

namespace ingot::onnx {
namespace {

// Counts a negative position from the end of the axis.
Dim FromStart(const Dim& position, const Dim& size, Builder& graph) {
  if (position.is_constant()) {
    // Exporters write the ends of i64 for "to the end", on which arithmetic would saturate.
    constexpr int64_t kFar = int64_t{1} << 61;
    const int64_t near = std::clamp(position.constant(), -kFar, kFar);
    if (near == kFar) return size;
    return near < 0 ? size + near : near;
  }
  // In x[n - 1:] and x[-n:] the sign is in doubt only for an empty n, which is then ruled out.
  if (IsKnownAtMostUnlessEmpty(0, position)) {
    graph.RequireAtMost(0, position);
    return position;
  }
  if (IsKnownAtMostUnlessEmpty(position, -1)) {
    graph.RequireAtMost(position, -1);
    return size + position;
  }
  return position + size * IndicateLess(position, 0);
}

struct AxisSlice {
  Dim start;
  Dim size;
};

AxisSlice ClampToAxis(const Dim& start, const Dim& end, int64_t step, const Dim& size) {
  if (step > 0) {
    // This is min(end, size) - max(start, 0), in the form that simplifies best.
    const Dim length = Min(Min(end - start, size - start), Min(end, size));
    return {Max(start, 0), CeilDiv(Max(length, 0), step)};
  }
  const Dim first = Min(Max(start, 0), size - 1);
  return {first, CeilDiv(Max(first - Max(end, -1), 0), -step)};
}

Outputs Slice(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const std::optional<Shape> starts = node.DimsFrom("starts", 1);
  const std::optional<Shape> ends = node.DimsFrom("ends", 2);
  if (!starts || !ends) Reject("the starts or the ends are missing");
  const Sizes axes =
      DistinctAxes(node.IntsFrom("axes", 3).value_or(AxisRange(0, std::ssize(*starts))), RankOf(x));
  const Sizes steps = node.HasInput(4) ? node.KnownInts(4) : Sizes(axes.size(), 1);
  if (!llvm::all_equal({starts->size(), ends->size(), axes.size(), steps.size()})) {
    Reject("the starts, ends, axes and steps differ in length");
  }

  Index corner(RankOf(x));
  Shape sizes = ShapeOf(x);
  Sizes strides(RankOf(x), 1);
  for (const auto [axis, start, end, any_step] : llvm::zip(axes, *starts, *ends, steps)) {
    if (any_step == 0) Reject("a step is 0");
    const int64_t step = std::clamp(any_step, -kMostElements, kMostElements);
    const Dim first = FromStart(start, sizes[axis], graph);
    const AxisSlice slice =
        ClampToAxis(first, FromStart(end, sizes[axis], graph), step, sizes[axis]);
    sizes[axis] = slice.size;
    if (slice.size != 0) corner[axis] = slice.start;
    if (slice.size.range().max > 1) strides[axis] = step;
  }
  return graph.Slice(x, corner, sizes, strides);
}

Outputs Split(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const int64_t axis = node.AxisAttribute(0, RankOf(x));
  const Dim& total = ShapeOf(x)[axis];
  const auto count = static_cast<int64_t>(node.output_count());
  const Shape even = node.opset() < 18 ? Shape(count, FloorDiv(total, count))
                                       : Chunks(total, CeilDiv(total, count), count);
  const Shape sizes = node.DimsFrom("split", 1).value_or(even);
  if (std::ssize(sizes) != count || node.Int("num_outputs", count) != count) {
    Reject("the number of parts is not that of the outputs, {}", count);
  }
  return graph.Cut(x, axis, sizes);
}

Outputs Concat(const Node& node, Builder& graph) {
  Values parts = node.Inputs();
  // PyTorch lets an empty vector stand for an empty tensor of any rank.
  const auto is_placeholder = [](Value part) { return ShapeOf(part) == Shape{0}; };
  if (!llvm::all_of(parts, is_placeholder)) std::erase_if(parts, is_placeholder);
  return graph.Append(parts, Axis(node.Get<int64_t>("axis"), RankOf(parts[0])));
}

// Where each position of the padded axis reads the unpadded one.
Term PaddedPositions(std::string_view mode, const Dim& size, const Dim& low, const Dim& high,
                     Builder& graph) {
  graph.RequireAtMost(1, size);
  const Term position = Term(graph, graph.Iota(low + size + high)) - low;
  if (mode == "edge") return Clamp(position, 0.0, size - 1);
  if (mode == "wrap") return (position % size + size) % size;
  const Dim period = Max(2 * size - 2, 1);
  const Term phase = Abs(position) % period;
  return Min(phase, phase.Lift(period) - phase);
}

Outputs Pad(const Node& node, Builder& graph) {
  Value x = node.Input(0);
  const std::string_view mode = node.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Shape pads = node.DimsFrom("pads", 1).value_or(Shape());
  const Sizes axes =
      DistinctAxes(node.HasInput(3) ? node.KnownInts(3) : AxisRange(0, RankOf(x)), RankOf(x));
  if (pads.size() != 2 * axes.size()) Reject("has {} pads for {} axes", pads.size(), axes.size());

  Shape low(RankOf(x));
  Shape high(RankOf(x));
  for (const auto [i, axis] : llvm::enumerate(axes)) {
    const Dim& before = pads[i];
    const Dim& after = pads[i + axes.size()];
    const Dim kept = ShapeOf(x)[axis] + Min(before, 0) + Min(after, 0);
    graph.RequireAtMost(0, kept);
    x = graph.SliceAxis(x, axis, Max(-before, 0), kept);
    low[axis] = Max(before, 0);
    high[axis] = Max(after, 0);
    if (mode != "constant" && (low[axis] != 0 || high[axis] != 0)) {
      x = graph.Gather(x, {PaddedPositions(mode, kept, low[axis], high[axis], graph)}, axis);
    }
  }
  if (mode != "constant") return x;
  const bool has_fill = node.HasInput(2) && Product(ShapeOf(node.Input(2))) != 0;
  const Value fill = has_fill ? graph.Regroup(node.Input(2), {})
                              : graph.Scalar(ElementOf(x), node.Float("value", 0));
  return graph.Pad(x, fill, low, high);
}

}  // namespace

OperatorTable PartitionOperators() {
  return {{"Concat", Concat}, {"Pad", Pad}, {"Slice", Slice}, {"Split", Split}};
}

}  // namespace ingot::onnx
