// Convolutions.

#include <algorithm>
#include <map>
#include <numeric>

#include "compiler/frontend/builder/interpolation.h"
#include "compiler/frontend/onnx/operators/helpers/window_geometry.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

// The window of a convolution, whose filter is input 1.
Window FilterWindow(const Node& node) {
  const int64_t rank = RankOf(node.Input(0));
  const Dims filter = ShapeOf(node.InputOfRank(1, rank, rank));
  if (!IsStatic(filter)) Reject("the filter's shape, {}, must be fixed", ToString(filter));
  Sizes sizes;
  for (const Dim& size : filter.subspan(2)) {
    sizes.push_back(Positive(size.constant(), "a filter's size"));
  }
  if (node.Find<Sizes>("kernel_shape").value_or(sizes) != sizes) {
    Reject("kernel_shape is not that of the filter, {}", ToString(filter));
  }
  return ReadWindow(node, sizes);
}

Value WithChannels(Value image, const Dim& channels, Builder& graph) {
  Shape shape = ShapeOf(image);
  if (shape.back().is_constant() && shape.back() != channels) {
    Reject("the image has {} channels, but the filter takes {}", shape.back().ToString(),
           channels.ToString());
  }
  shape.back() = channels;
  return graph.Conform(image, shape);
}

Value AddBias(const Node& node, Value image, Builder& graph) {
  if (!node.HasInput(2)) return image;
  return Term(graph, image) + graph.Conform(node.Input(2), {ShapeOf(image).back()});
}

Outputs Conv(const Node& node, Builder& graph) {
  const Term unchecked = ChannelsLast(node, graph);
  const Window window = FilterWindow(node);
  const int64_t groups = Positive(node.Int("group", 1), "group");
  const Term filter = node.Input(1);
  const Value image = WithChannels(unchecked, ShapeOf(filter)[1] * groups, graph);
  const Geometry geometry = Place(node, window, ShapeOf(image), graph);

  Sizes order = AxisRange(2, RankOf(filter));
  order.insert(order.end(), {1, 0});
  const Value padded = PadDynamically(image, Fn::kAdd, geometry, graph);
  const Value result = graph.Conv(padded, graph.Transpose(filter, order), geometry.window, groups);
  return ChannelsFirst(AddBias(node, WithSpatialSizes(result, geometry.outputs, graph), graph),
                       graph);
}

// Samples the image at each tap of each window, moved by its offset. A convolution of size 1 then
// takes the samples as its channels.
Outputs DeformConv(const Node& node, Builder& graph) {
  const Window window = FilterWindow(node);
  const int64_t rank = std::ssize(window);
  const int64_t groups = Positive(node.Int("group", 1), "group");
  const Dim parts = Positive(node.Int("offset_group", 1), "offset_group");
  const Term filter = node.Input(1).Widened();
  const Dim channels = ShapeOf(filter)[1] * groups;
  const Value image = WithChannels(ChannelsLast(node, graph).Widened(), channels, graph);
  const Dims shape = ShapeOf(image);
  const Shape outputs = Place(node, window, ShapeOf(image), graph).outputs;
  const Dims sizes = Dims(ShapeOf(filter)).subspan(2);
  const Dim count = Product(sizes);

  // The points are [batch, windows..., taps, parts], where each part of the channels has offsets.
  const Shape points = Join({shape.first(1), outputs, Shape{count, parts}});
  const auto per_point = [&](size_t position, const Dim& entries) {
    const Shape given = Join({Shape{shape[0], parts * count * entries}, outputs});
    const Value split = graph.Regroup(graph.Conform(node.Input(position).Widened(), given),
                                      Join({Shape{shape[0], parts, count, entries}, outputs}));
    Sizes order = AxisRange(4, 4 + rank);
    order.insert(order.begin(), {3, 0});
    order.insert(order.end(), {2, 1});
    return graph.Transpose(split, order);
  };
  const Value offsets = per_point(2, rank);
  std::vector<Taps> taps;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Term regular = TapPositions(window, outputs, sizes, axis, graph) - Dim(window[axis].low);
    const Value each = graph.MergeAxesFrom(graph.Broadcast(regular, Join({outputs, sizes})), rank);
    const Term base = Term(graph, graph.InsertAxis(each, rank + 1)).As(ElementOf(offsets));
    const Taps around = TapsAround(base + graph.Row(offsets, axis), "linear", graph);
    taps.push_back(around.WithZerosOutside(shape[axis + 1]));
  }
  const Value split =
      graph.Regroup(image, Join({shape.first(rank + 1), Shape{parts, FloorDiv(channels, parts)}}));
  const Values leading = {graph.Coordinates(points, 0), graph.Coordinates(points, rank + 2)};
  Term samples(graph, Interpolate(graph.MoveAxis(split, rank + 1, 1), leading, taps, graph));
  if (node.HasInput(4)) samples = samples * graph.MoveAxis(per_point(4, 1), 0, rank + 3);

  const Dim depth = ShapeOf(filter)[1];
  const Value grouped =
      graph.Regroup(samples, Join({shape.first(1), outputs, Shape{count, groups, depth}}));
  const Value columns = graph.MergeAxesFrom(graph.MoveAxis(grouped, rank + 2, rank + 1), rank + 1);
  const Value matrix =
      graph.Reshape(graph.Transpose(graph.MergeAxesFrom(filter, 2), {2, 1, 0}),
                    Join({Shape(rank, 1), Shape{count * depth, ShapeOf(filter)[0]}}));
  Term y(graph, graph.Conv(columns, matrix, Window(rank, {.size = 1}), groups));
  if (node.HasInput(3)) y = y + graph.Conform(node.Input(3).Widened(), {ShapeOf(filter)[0]});
  return ChannelsFirst(y.As(ElementOf(node.Input(0))), graph);
}

// A transposed convolution with stride s sends input q - j through tap j * s + r to output
// q * s + r. So each phase r of the output is an ordinary convolution with every s-th tap,
// reversed, and one convolution computes all phases that have the same taps, as further channels.

// Pads `axis` with zeros at its end.
Value Extend(Value x, int64_t axis, const Dim& size, Builder& graph) {
  Shape high(RankOf(x));
  high[axis] = size - ShapeOf(x)[axis];
  return graph.Pad(x, graph.Scalar(ElementOf(x), 0), Shape(high.size()), high);
}

int64_t TapsPerPhase(const WindowAxis& axis) {
  return CeilDiv(axis.Extent(), axis.stride).constant();
}

// From [inputs, outputs / groups, taps...] to
// [taps per phase..., inputs / groups, groups, phases..., outputs / groups], with zeros for the
// taps that a phase lacks.
Value FilterOfPhases(Value filter, const Window& window, int64_t groups, Builder& graph) {
  const Dim inputs = ShapeOf(filter)[0];
  const Dim outputs = ShapeOf(filter)[1];
  const int64_t rank = std::ssize(window);
  // Each turn takes the first axis of taps, and leaves it at the end as [taps per phase, phases].
  for (const WindowAxis& axis : window) {
    const int64_t last = RankOf(filter) - 1;
    const int64_t taps = TapsPerPhase(axis);
    filter = graph.InsertAxis(graph.MoveAxis(filter, 2, last), last + 1);
    filter = graph.MergeAxesFrom(Extend(filter, last + 1, axis.dilation, graph), last);
    filter =
        Extend(graph.SliceAxis(filter, last, 0, axis.Extent()), last, taps * axis.stride, graph);
    filter =
        graph.Regroup(filter, Join({Dims(ShapeOf(filter)).first(last), Shape{taps, axis.stride}}));
    filter = graph.SliceAxis(filter, last, taps - 1, taps, -1);
  }
  filter = graph.Regroup(filter, Join({Shape{groups, FloorDiv(inputs, groups), outputs},
                                       Dims(ShapeOf(filter)).subspan(2)}));
  Sizes order;
  for (int64_t i = 0; i < rank; ++i) order.push_back(3 + 2 * i);
  order.insert(order.end(), {1, 0});
  for (int64_t i = 0; i < rank; ++i) order.push_back(4 + 2 * i);
  order.push_back(2);
  return graph.Transpose(filter, order);
}

// Neighbouring phases of one axis, and the taps of FilterOfPhases that they really have.
struct PhaseGroup {
  int64_t first_phase;
  int64_t phases;
  int64_t first_tap = 0;
  int64_t taps = 0;
  int64_t tap_step = 1;
};

// Covers every phase, in order.
std::vector<PhaseGroup> GroupPhases(const WindowAxis& axis) {
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  const int64_t period = axis.stride / common;
  std::map<int64_t, PhaseGroup> by_phase;
  for (int64_t tap = 0; tap < std::min(axis.size, period); ++tap) {
    const int64_t count = (axis.size - 1 - tap) / period + 1;
    const int64_t last = (tap + (count - 1) * period) * axis.dilation;
    const int64_t phase = last % axis.stride;
    by_phase[phase] = {phase, 1, TapsPerPhase(axis) - 1 - last / axis.stride, count,
                       axis.dilation / common};
  }
  std::vector<PhaseGroup> groups;
  int64_t next = 0;
  for (const auto& [phase, group] : by_phase) {
    if (phase > next) groups.push_back({next, phase - next});
    if (!groups.empty() && groups.back().first_tap == group.first_tap &&
        groups.back().taps == group.taps) {
      ++groups.back().phases;
    } else {
      groups.push_back(group);
    }
    next = phase + 1;
  }
  if (next < axis.stride) groups.push_back({next, axis.stride - next});
  return groups;
}

// Gives [batch, positions..., groups, phases..., outputs / groups]. No pixel meets a tap that its
// phase lacks, since a NaN or an infinity times that zero would spoil a result outside its reach.
class PhaseConvolver {
 public:
  PhaseConvolver(Value image, const Window& transposed, Shape positions, Builder& graph)
      : image_(image),
        transposed_(transposed),
        positions_(std::move(positions)),
        rank_(std::ssize(transposed)),
        graph_(graph) {}

  // The axes before `axis` have been narrowed to one group of phases.
  Value Convolve(Value filter, const Window& window, int64_t axis = 0) {
    if (axis == rank_) return ConvolveGroup(filter, window);
    Values parts;
    for (const PhaseGroup& group : GroupPhases(transposed_[axis])) {
      Value part = graph_.SliceAxis(filter, rank_ + 2 + axis, group.first_phase, group.phases);
      if (group.taps == 0) {
        parts.push_back(graph_.Broadcast(graph_.Scalar(ElementOf(image_), 0), ResultShape(part)));
        continue;
      }
      part = graph_.SliceAxis(part, axis, group.first_tap, group.taps, group.tap_step);
      Window narrowed = window;
      WindowAxis& own = narrowed[axis];
      own = {.size = group.taps, .dilation = group.tap_step, .low = own.low - group.first_tap};
      own.high = window[axis].high - (window[axis].size - group.first_tap - own.Extent());
      parts.push_back(Convolve(part, narrowed, axis + 1));
    }
    return graph_.Concat(parts, rank_ + 2 + axis);
  }

 private:
  Shape ResultShape(Value filter) const {
    return Join({Shape{ShapeOf(image_)[0]}, positions_, Dims(ShapeOf(filter)).subspan(rank_ + 1)});
  }

  // Padding that has turned negative crops the result instead.
  Value ConvolveGroup(Value filter, Window window) {
    Index corner(rank_ + 2);
    for (auto [i, axis] : llvm::enumerate(window)) {
      corner[i + 1] = std::max<int64_t>(-axis.low, 0);
      axis.low = std::max<int64_t>(axis.low, 0);
      axis.high = std::max<int64_t>(axis.high, 0);
    }
    const int64_t groups = ShapeOf(filter)[rank_ + 1].constant();
    const Value sums = graph_.Conv(image_, graph_.MergeAxesFrom(filter, rank_ + 1), window, groups);
    const Shape kept = Join({Shape{ShapeOf(sums)[0]}, positions_, Shape{ShapeOf(sums).back()}});
    return graph_.Reshape(graph_.Slice(sums, corner, kept, Sizes(kept.size(), 1)),
                          ResultShape(filter));
  }

  Value image_;
  const Window& transposed_;
  Shape positions_;
  int64_t rank_;
  Builder& graph_;
};

// From [batch, positions..., groups, phases..., outputs] to
// [batch, positions * phases..., groups * outputs].
Value InterleavePhases(Value image, int64_t rank, Builder& graph) {
  const Shape& split = ShapeOf(image);
  Shape merged = {split[0]};
  Sizes order = {0};
  for (int64_t i = 0; i < rank; ++i) {
    merged.push_back(split[i + 1] * split[rank + 2 + i]);
    order.insert(order.end(), {i + 1, rank + 2 + i});
  }
  merged.push_back(split[rank + 1] * split.back());
  order.insert(order.end(), {rank + 1, 2 * rank + 2});
  return graph.Reshape(graph.Transpose(image, order), merged);
}

// Sets `low` and `high` to what is cut from the full output's ends. A negative amount adds zeros.
void SetCropping(const Node& node, const Shape& image, Window& window) {
  const Sizes extra = ListAttribute(node, "output_padding", window.size(), 0);
  const Sizes wanted = node.Find<Sizes>("output_shape").value_or(Sizes());
  if (!wanted.empty() && wanted.size() != window.size() && wanted.size() != image.size()) {
    Reject("output_shape has {} entries, not {}", wanted.size(), window.size());
  }
  for (auto [i, axis] : llvm::enumerate(window)) {
    if (!wanted.empty() || PadsToSame(node)) {
      const Dim& size = image[i + 1];
      const Dim output = wanted.empty()
                             ? size * axis.stride
                             : Positive(wanted[wanted.size() - window.size() + i], "output_shape");
      const Dim total = (size - 1) * axis.stride + axis.Extent() + extra[i] - output;
      if (!total.is_constant()) Reject("output_shape needs an image of fixed size");
      const Dim low = LowPadding(node, Max(total, 0));
      if (wanted.empty()) CheckAutoPadding(axis, low, total - low);
      axis.low = low.constant();
      axis.high = total.constant() - axis.low;
    }
    axis.high -= extra[i];
  }
}

Outputs ConvTranspose(const Node& node, Builder& graph) {
  const Term unchecked = ChannelsLast(node, graph);
  Window window = FilterWindow(node);
  const int64_t groups = Positive(node.Int("group", 1), "group");
  const Term filter = node.Input(1);
  const Value image = WithChannels(unchecked, ShapeOf(filter)[0], graph);
  SetCropping(node, ShapeOf(image), window);

  Window phases;
  Shape positions;
  Index corner(RankOf(image));
  Shape cropped = ShapeOf(image);
  cropped.back() = ShapeOf(filter)[1] * groups;
  for (const auto [i, axis] : llvm::enumerate(window)) {
    const Dim& size = ShapeOf(image)[i + 1];
    const int64_t taps = TapsPerPhase(axis);
    const int64_t skipped = std::min(axis.low / axis.stride, taps - 1);
    const int64_t overhang = axis.Extent() - axis.stride - axis.high;
    const int64_t high = Max(CeilDiv(overhang, axis.stride), 0).constant();
    phases.push_back({.size = taps, .low = taps - 1 - skipped, .high = high});
    positions.push_back(size + high - skipped);
    corner[i + 1] = axis.low - skipped * axis.stride;
    cropped[i + 1] = size * axis.stride + overhang - axis.low;
    graph.RequireAtMost(1, cropped[i + 1]);
  }
  const Value all = PhaseConvolver(image, window, positions, graph)
                        .Convolve(FilterOfPhases(filter, window, groups, graph), phases);
  const Value full = InterleavePhases(all, std::ssize(window), graph);
  const Value result = graph.Slice(full, corner, cropped, Sizes(cropped.size(), 1));
  return ChannelsFirst(AddBias(node, result, graph), graph);
}

}  // namespace

OperatorTable WindowOperators() {
  return {
      {"Conv", Conv},
      {"ConvTranspose", ConvTranspose},
      {"DeformConv", DeformConv},
  };
}

}  // namespace ingot::frontend::onnx
