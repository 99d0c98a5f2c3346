// Operators that cut tensors into parts or join parts.

#include <algorithm>

#include "compiler/frontend/builder/interpolation.h"
#include "compiler/frontend/builder/known_number.h"
#include "compiler/frontend/onnx/operators/helpers/axis_list.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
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
  // A counter starts at 0, and data may well select nothing.
  if (graph.solver().IsInner(position)) return position + size * IndicateLess(position, 0);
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

// Some exporters write the greatest integer for "to the end" whichever way the slice goes. By ONNX
// a backward one would be empty, but those files were made for ONNX Runtime, which goes to the
// start.
Dim EndOf(const Dim& end, const Dim& step, const Dim& size, Builder& graph) {
  const Dim near = Max(Min(end, kMostElements), -1);
  const Dim is_greatest = Max(IndicateEqual(near, INT32_MAX), IndicateEqual(near, kMostElements));
  return Choose(Min(is_greatest, IndicateLess(step, 0)), -1, FromStart(end, size, graph));
}

struct AxisSlice {
  Dim start;
  Dim size;
};

AxisSlice Forwards(const Dim& start, const Dim& end, const Dim& stride, const Dim& size) {
  // This is min(end, size) - max(start, 0), in the form that simplifies best.
  const Dim length = Min(Min(end - start, size - start), Min(end, size));
  return {Max(start, 0), CeilDiv(Max(length, 0), stride)};
}

AxisSlice Backwards(const Dim& start, const Dim& end, const Dim& stride, const Dim& size) {
  const Dim first = Min(Max(start, 0), size - 1);
  return {first, CeilDiv(Max(first - Max(end, -1), 0), stride)};
}

AxisSlice ClampToAxis(const Dim& start, const Dim& end, const Dim& step, const Dim& size) {
  const Dim stride = Max(Max(step, -step), 1);
  const Dim ascends = IndicateLess(0, step);
  const AxisSlice up = Forwards(start, end, stride, size);
  const AxisSlice down = Backwards(start, end, stride, size);
  return {Choose(ascends, up.start, down.start), Choose(ascends, up.size, down.size)};
}

// The axes in input `position`, or else the first `count`.
AxisList AxesOrFirst(const Node& node, size_t position, int64_t count, Builder& graph) {
  const Sizes first = AxisRange(0, count);
  return {node.DimsFrom("axes", position).value_or(Shape(first.begin(), first.end())),
          RankOf(node.Input(0)), graph};
}

Outputs Slice(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const std::optional<Shape> starts = node.DimsFrom("starts", 1);
  const std::optional<Shape> ends = node.DimsFrom("ends", 2);
  if (!starts || !ends) Reject("the starts or the ends are missing");
  const AxisList axes = AxesOrFirst(node, 3, std::ssize(*starts), graph);
  const Shape steps = node.DimsFrom("steps", 4).value_or(Shape(axes.size(), 1));
  if (!llvm::all_equal({std::ssize(*starts), std::ssize(*ends), axes.size(), std::ssize(steps)})) {
    Reject("the starts, ends, axes and steps differ in length");
  }
  if (llvm::is_contained(steps, 0)) Reject("a step is 0");

  Index corner(RankOf(x));
  Shape sizes = ShapeOf(x);
  Sizes strides(RankOf(x), 1);
  Value source = x;
  for (int64_t axis = 0; axis < RankOf(x); ++axis) {
    if (axes.Has(axis) == 0) continue;
    Dim& size = sizes[axis];
    const Dim start = axes.EntryFor(axis, *starts, 0);
    const Dim end = axes.EntryFor(axis, *ends, size);
    const Dim step = Min(Max(axes.EntryFor(axis, steps, 1), -kMostElements), kMostElements);
    const Dim from = FromStart(start, size, graph);
    AxisSlice slice = ClampToAxis(from, EndOf(end, step, size, graph), step, size);
    if (graph.IsUnresolved(slice.start)) {
      slice.start = Max(slice.start, 0);
      // This changes no value, but shows that x[i:i + 1] is short enough to broadcast.
      if (end - start == 1 && step == 1) slice.size = Min(slice.size, 1);
    }
    const Dim first = graph.Resolved(slice.start);
    size = graph.Resolved(slice.size);
    if (step.is_constant()) {
      if (size != 0) corner[axis] = first;
      if (size.range().max > 1) strides[axis] = step.constant();
    } else {
      graph.RequireAtMost(1, Max(step, -step));
      source = graph.Gather(source, {Term(graph, graph.Iota(size)) * step + first}, axis);
    }
  }
  return graph.Slice(source, corner, sizes, strides);
}

Outputs Split(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const int64_t axis = node.AxisAttribute(0, RankOf(x));
  const Dim& total = ShapeOf(x)[axis];
  const auto count = static_cast<int64_t>(node.output_count());
  const Shape even = node.opset() < 18 ? Shape(count, FloorDiv(total, count))
                                       : Chunks(total, CeilDiv(total, count), count);
  Shape sizes = node.DimsFrom("split", 1).value_or(even);
  for (Dim& size : sizes) size = graph.Resolved(size);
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

// The borders of the last padded axis are joined to `x`, and the other axes only choose whole rows.
// So one kernel writes the result, and reads nearly all of it by vectors.
Value PadWithItself(Value x, std::string_view mode, const Shape& low, const Shape& high,
                    Builder& graph) {
  Sizes axes = AxisRange(0, RankOf(x));
  std::erase_if(axes, [&](int64_t axis) { return low[axis] == 0 && high[axis] == 0; });
  if (axes.empty()) return x;
  const Shape sizes = ShapeOf(x);
  for (const int64_t axis : axes) graph.RequireAtMost(1, sizes[axis]);
  const auto take = [&](Value from, int64_t axis, const Dim& first, const Dim& count) {
    const Term positions = Term(graph, graph.Iota(count)) + first;
    return graph.Gather(from, {FoldInside(mode, positions, sizes[axis])}, axis);
  };
  const int64_t last = axes.back();
  Values parts = {take(x, last, -low[last], low[last]), x, take(x, last, sizes[last], high[last])};
  for (const int64_t axis : llvm::drop_end(axes)) {
    for (Value& part : parts) {
      part = take(part, axis, -low[axis], low[axis] + sizes[axis] + high[axis]);
    }
  }
  return graph.Concat(parts, last);
}

Outputs Pad(const Node& node, Builder& graph) {
  Value x = node.Input(0);
  const std::string_view mode = node.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Shape pads = node.DimsFrom("pads", 1).value_or(Shape());
  const AxisList axes = AxesOrFirst(node, 3, RankOf(x), graph);
  if (std::ssize(pads) != 2 * axes.size()) {
    Reject("has {} pads for {} axes", pads.size(), axes.size());
  }

  Shape low(RankOf(x));
  Shape high(RankOf(x));
  for (int64_t axis = 0; axis < RankOf(x); ++axis) {
    const Dim before = axes.EntryFor(axis, Dims(pads).first(axes.size()), 0);
    const Dim after = axes.EntryFor(axis, Dims(pads).last(axes.size()), 0);
    const Dim size = ShapeOf(x)[axis];
    const Dim total = size + before + after;
    const Dim left = size + Min(before, 0) + Min(after, 0);
    // A negative pad may crop the whole axis, and then some of the other end's padding.
    const bool may_overcrop = !IsKnownAtMost(0, left) && !IsKnownAtMost(Max(before, after), 0);
    if (may_overcrop) graph.RequireAtMost(0, graph.Resolved(total));
    const auto padding = [&](const Dim& pad) {
      return graph.Resolved(Max(may_overcrop ? Min(pad, total) : pad, 0));
    };
    const Dim kept = graph.Resolved(may_overcrop ? Max(left, 0) : left);
    graph.RequireAtMost(0, kept);
    x = graph.SliceAxis(x, axis,
                        graph.Resolved(Max(may_overcrop ? Min(-before, size) : -before, 0)), kept);
    low[axis] = padding(before);
    high[axis] = padding(after);
  }
  const bool has_fill = node.HasInput(2) && Product(ShapeOf(node.Input(2))) != 0;
  const Value fill = has_fill ? node.Scalar(2) : graph.Scalar(ElementOf(x), node.Float("value", 0));
  return mode == "constant" ? graph.Pad(x, fill, low, high)
                            : PadWithItself(x, mode, low, high, graph);
}

Outputs CenterCropPad(const Node& node, Builder& graph) {
  Value x = node.Input(0);
  const int64_t rank = RankOf(x);
  const Sizes axes = DistinctAxes(node.Find<Sizes>("axes").value_or(AxisRange(0, rank)), rank);
  const Shape wanted = node.ListedSizes(1);
  if (wanted.size() != axes.size()) Reject("has {} sizes for {} axes", wanted.size(), axes.size());
  Shape low(rank);
  Shape high(rank);
  for (const auto [axis, size] : llvm::zip(axes, wanted)) {
    const Dim kept = Min(ShapeOf(x)[axis], size);
    x = graph.SliceAxis(x, axis, FloorDiv(ShapeOf(x)[axis] - kept, 2), kept);
    low[axis] = FloorDiv(size - kept, 2);
    high[axis] = size - kept - low[axis];
  }
  return graph.Pad(x, graph.Scalar(ElementOf(x), 0), low, high);
}

}  // namespace

OperatorTable PartitionOperators() {
  return {
      {"CenterCropPad", CenterCropPad},
      {"Concat", Concat},
      {"Pad", Pad},
      {"Slice", Slice},
      {"Split", Split},
  };
}

}  // namespace ingot::frontend::onnx
