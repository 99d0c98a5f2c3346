// Convolutions and pools. ONNX's images have their channels first, and the graph's have them last,
// so each operator stands between two transposes, which a later pass cancels.

#include <algorithm>

#include "compiler/import/operators.h"

namespace ingot::onnx {
namespace {

Term ChannelsLast(const Node& node, Builder& graph) {
  const Term image = node.InputOfRank(0, 3, kMostAxes);
  return {graph, graph.MoveAxis(image, 1, RankOf(image) - 1)};
}

Value ChannelsFirst(Value image, Builder& graph) {
  return graph.MoveAxis(image, RankOf(image) - 1, 1);
}

// The number of input positions from a window's first tap to its last.
int64_t Extent(const WindowAxis& axis) { return axis.dilation * (axis.size - 1) + 1; }

Sizes ListAttribute(const Node& node, std::string_view name, size_t length, int64_t least) {
  Sizes list = node.Find<Sizes>(name).value_or(Sizes(length, least));
  if (list.size() != length) Reject("{} has {} entries, not {}", name, list.size(), length);
  for (const int64_t entry : list) {
    if (entry < least || entry > kDefaultDimBound) Reject("{} has the entry {}", name, entry);
  }
  return list;
}

std::string_view AutoPad(const Node& node) {
  return node.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
}

bool PadsToSame(const Node& node) { return AutoPad(node).starts_with("SAME"); }

// The share of `total` that goes before the image.
Dim LowPadding(const Node& node, const Dim& total) {
  return AutoPad(node) == "SAME_UPPER" ? FloorDiv(total, 2) : CeilDiv(total, 2);
}

Window ReadWindow(const Node& node, const Sizes& sizes) {
  const size_t rank = sizes.size();
  const Sizes strides = ListAttribute(node, "strides", rank, 1);
  const Sizes dilations = ListAttribute(node, "dilations", rank, 1);
  const Sizes pads = PadsToSame(node) || AutoPad(node) == "VALID"
                         ? Sizes(2 * rank)
                         : ListAttribute(node, "pads", 2 * rank, 0);
  Window window;
  for (size_t i = 0; i < rank; ++i) {
    window.push_back({sizes[i], strides[i], dilations[i], pads[i], pads[rank + i]});
  }
  return window;
}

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

// How a window slides over an image of a given shape.
struct Geometry {
  Window window;
  // By axis of the image: padding that depends on dynamic sizes, which a window cannot hold.
  Shape low;
  Shape high;
  // By spatial axis: the padding at the high end before `ceil_mode` changed it.
  Sizes declared_high;
  Shape outputs;
};

// Adds what lets one last window overhang the padding, provided that it starts before the padding.
int64_t CeilModePadding(const WindowAxis& axis, const Dim& size) {
  const int64_t most = std::min(axis.high + axis.stride - 1, Extent(axis) - 1);
  if (!size.is_constant()) return most;
  const int64_t unused = Mod(size + axis.low + most - Extent(axis), axis.stride).constant();
  return std::max<int64_t>(most - unused, 0);
}

Geometry Place(const Node& node, const Window& window, const Shape& image, Builder& graph) {
  Geometry geometry{window, Shape(image.size()), Shape(image.size())};
  for (auto [i, axis] : llvm::enumerate(geometry.window)) {
    const Dim& size = image[i + 1];
    if (PadsToSame(node)) {
      const Dim total =
          Max((CeilDiv(size, axis.stride) - 1) * axis.stride + Extent(axis) - size, 0);
      const Dim low = LowPadding(node, total);
      if (total.is_constant()) {
        axis.low = low.constant();
        axis.high = total.constant() - axis.low;
      } else {
        geometry.low[i + 1] = low;
        geometry.high[i + 1] = total - low;
      }
    }
    geometry.declared_high.push_back(axis.high);
    if (node.Flag("ceil_mode") && !PadsToSame(node)) axis.high = CeilModePadding(axis, size);

    const Dim padded = size + geometry.low[i + 1] + geometry.high[i + 1] + axis.low + axis.high;
    if (IsKnownAtMost(padded, Extent(axis) - 1)) {
      Reject("a window of {} is larger than the padded image's {}", Extent(axis),
             padded.ToString());
    }
    graph.RequireAtMost(Extent(axis), padded);
    geometry.outputs.push_back(PadsToSame(node) ? CeilDiv(size, axis.stride)
                                                : FloorDiv(padded - Extent(axis), axis.stride) + 1);
  }
  return geometry;
}

Value WithSpatialSizes(Value image, const Shape& sizes, Builder& graph) {
  const Dims shape = ShapeOf(image);
  return graph.Conform(image, Join({shape.first(1), sizes, shape.last(1)}));
}

// Pads with the identity of `fn`, which then takes no part.
Value PadDynamically(Value image, Fn fn, const Geometry& geometry, Builder& graph) {
  if (IsStatic(geometry.low) && IsStatic(geometry.high)) return image;
  return graph.Pad(image, graph.Constant(IdentityOf(fn, ElementOf(image))), geometry.low,
                   geometry.high);
}

Term Pool(Fn fn, Value image, const Geometry& geometry, Builder& graph) {
  const Value pooled = graph.Pool(fn, PadDynamically(image, fn, geometry, graph), geometry.window);
  return {graph, WithSpatialSizes(pooled, geometry.outputs, graph)};
}

Geometry PoolGeometry(const Node& node, Value image, Builder& graph) {
  if (!node.Find<Sizes>("kernel_shape")) Reject("kernel_shape is missing");
  const Sizes sizes = ListAttribute(node, "kernel_shape", RankOf(image) - 2, 1);
  return Place(node, ReadWindow(node, sizes), ShapeOf(image), graph);
}

Outputs MaxPool(const Node& node, Builder& graph) {
  const Term image = ChannelsLast(node, graph);
  return ChannelsFirst(Pool(Fn::kMax, image, PoolGeometry(node, image, graph), graph), graph);
}

// The number of terms in each window's average: the sum of the same window over ones.
Value CountTerms(Value image, Geometry geometry, bool with_padding, Builder& graph) {
  Shape counted = ShapeOf(image);
  counted.front() = counted.back() = 1;
  bool all_whole = with_padding || (IsStatic(geometry.low) && IsStatic(geometry.high));
  double taps = 1;
  for (auto [i, axis] : llvm::enumerate(geometry.window)) {
    if (with_padding) {
      const int64_t high = std::min(axis.high, geometry.declared_high[i]);
      counted[i + 1] = counted[i + 1] + std::exchange(axis.low, 0) + high +
                       std::exchange(geometry.low[i + 1], 0) +
                       std::exchange(geometry.high[i + 1], 0);
      axis.high -= high;
    }
    all_whole = all_whole && axis.low == 0 && axis.high == 0;
    taps *= static_cast<double>(axis.size);
  }
  if (all_whole) return graph.Scalar(ElementOf(image), taps);
  return Pool(Fn::kAdd, graph.Broadcast(graph.Scalar(ElementOf(image), 1), counted), geometry,
              graph);
}

Outputs AveragePool(const Node& node, Builder& graph) {
  const Term image = ChannelsLast(node, graph).Widened();
  const Geometry geometry = PoolGeometry(node, image, graph);
  const Value terms = CountTerms(image, geometry, node.Flag("count_include_pad"), graph);
  const Term mean = Pool(Fn::kAdd, image, geometry, graph) / terms;
  return ChannelsFirst(mean.As(ElementOf(node.Input(0))), graph);
}

Outputs LpPool(const Node& node, Builder& graph) {
  const Term image = ChannelsLast(node, graph).Widened();
  const auto p = static_cast<double>(Positive(node.Int("p", 2), "p"));
  const Geometry geometry = PoolGeometry(node, image, graph);
  const Term sum = Pool(Fn::kAdd, Pow(Abs(image), p), geometry, graph);
  return ChannelsFirst(Pow(sum, 1 / p).As(ElementOf(node.Input(0))), graph);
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

// A transposed convolution with stride s sends input q - j through tap j * s + r to output
// q * s + r. So each phase r of the output is an ordinary convolution with every s-th tap,
// reversed, and one convolution computes all phases as further channels.

// Pads `axis` with zeros at its end.
Value Extend(Value x, int64_t axis, const Dim& size, Builder& graph) {
  Shape high(RankOf(x));
  high[axis] = size - ShapeOf(x)[axis];
  return graph.Pad(x, graph.Scalar(ElementOf(x), 0), Shape(high.size()), high);
}

int64_t TapsPerPhase(const WindowAxis& axis) {
  return CeilDiv(Extent(axis), axis.stride).constant();
}

// From [inputs, outputs / groups, taps...] to
// [taps per phase..., inputs / groups, groups * phases... * outputs / groups].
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
        Extend(graph.SliceAxis(filter, last, 0, Extent(axis)), last, taps * axis.stride, graph);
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
  return graph.MergeAxesFrom(graph.Transpose(filter, order), rank + 1);
}

// From [batch, positions..., groups * phases... * outputs] to
// [batch, positions * phases..., groups * outputs].
Value InterleavePhases(Value image, const Window& window, int64_t groups, const Dim& outputs,
                       Builder& graph) {
  const int64_t rank = std::ssize(window);
  Shape split = ShapeOf(image);
  Shape merged = split;
  split.back() = groups;
  merged.back() = outputs * groups;
  Sizes order = {0};
  for (int64_t i = 0; i < rank; ++i) {
    split.emplace_back(window[i].stride);
    merged[i + 1] = merged[i + 1] * window[i].stride;
    order.insert(order.end(), {i + 1, rank + 2 + i});
  }
  split.push_back(outputs);
  order.insert(order.end(), {rank + 1, 2 * rank + 2});
  return graph.Reshape(graph.Transpose(graph.Reshape(image, split), order), merged);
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
      const Dim total = (size - 1) * axis.stride + Extent(axis) + extra[i] - output;
      if (!total.is_constant()) Reject("output_shape needs an image of fixed size");
      axis.low = LowPadding(node, Max(total, 0)).constant();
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
    const int64_t overhang = Extent(axis) - axis.stride - axis.high;
    const int64_t high = Max(CeilDiv(overhang, axis.stride), 0).constant();
    phases.push_back({.size = taps, .low = taps - 1 - skipped, .high = high});
    positions.push_back(size + high - skipped);
    corner[i + 1] = axis.low - skipped * axis.stride;
    cropped[i + 1] = size * axis.stride + overhang - axis.low;
    graph.RequireAtMost(1, cropped[i + 1]);
  }
  const Value all =
      graph.Conv(image, FilterOfPhases(filter, window, groups, graph), phases, groups);
  const Value full = InterleavePhases(WithSpatialSizes(all, positions, graph), window, groups,
                                      ShapeOf(filter)[1], graph);
  const Value result = graph.Slice(full, corner, cropped, Sizes(cropped.size(), 1));
  return ChannelsFirst(AddBias(node, result, graph), graph);
}

}  // namespace

OperatorTable WindowOperators() {
  return {
      {"AveragePool", AveragePool}, {"Conv", Conv},       {"ConvTranspose", ConvTranspose},
      {"LpPool", LpPool},           {"MaxPool", MaxPool},
  };
}

}  // namespace ingot::onnx
