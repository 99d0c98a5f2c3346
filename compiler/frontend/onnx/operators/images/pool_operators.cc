// Pools, and operators that put the elements of windows back in an image.

#include <algorithm>

#include "compiler/frontend/builder/interpolation.h"
#include "compiler/frontend/onnx/operators/helpers/window_geometry.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

constexpr int64_t kMostUnrolledTaps = 27;

Term Pool(Fn fn, Value image, const Geometry& geometry, Builder& graph) {
  const Value pooled = graph.Pool(fn, PadDynamically(image, fn, geometry, graph), geometry.window);
  return {graph, WithSpatialSizes(pooled, geometry.outputs, graph)};
}

Window PoolWindow(const Node& node, Value image) {
  if (!node.Find<Sizes>("kernel_shape")) Reject("kernel_shape is missing");
  return ReadWindow(node, ListAttribute(node, "kernel_shape", RankOf(image) - 2, 1));
}

Geometry PoolGeometry(const Node& node, Value image, Builder& graph) {
  return Place(node, PoolWindow(node, image), ShapeOf(image), graph);
}

// The place in the flattened input of the first element of each window that is its maximum.
Value PlacesOfMaxima(const Node& node, Value maxima, const Geometry& geometry, Builder& graph) {
  const Term x = node.Input(0);
  const Dims spatial = Dims(ShapeOf(x)).subspan(2);
  const int64_t rank = std::ssize(spatial);
  Shape taps;
  for (const WindowAxis& axis : geometry.window) taps.emplace_back(axis.size);
  Term place(graph, graph.DimValue(0));
  Term inside(graph, graph.Scalar(ElementType::kBool, 1));
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Term position = TapPositions(geometry.window, geometry.outputs, taps, axis, graph) -
                          (geometry.low[axis + 1] + geometry.window[axis].low);
    const Term clamped = FoldInside("edge", position, spatial[axis]);
    inside = inside & Equal(clamped, position);
    place = place * spatial[axis] + clamped;
  }
  const Term values(graph, graph.Gather(graph.MergeAxesFrom(x, 2), {place}, 2));
  const Value best = graph.Reshape(maxima, Join({ShapeOf(maxima), Shape(rank, 1)}));
  const Term found = (Equal(values, best) | IsNan(values)) & inside;
  const Term first(graph, graph.Reduce(Fn::kMin, Select(found, place, Product(spatial) - 1),
                                       AxisRange(2 + rank, 2 + 2 * rank)));
  Term within = first;
  if (node.Flag("storage_order")) {
    within = first.Lift(0.0);
    for (int64_t axis = 0; axis < rank; ++axis) {
      const Term position = first / Product(spatial.subspan(axis + 1)) % spatial[axis];
      within = within + position * Product(spatial.first(axis));
    }
  }
  const Dims planes = Dims(ShapeOf(x)).first(2);
  const Term plane(graph,
                   graph.Reshape(graph.Iota(Product(planes)), Join({planes, Shape(rank, 1)})));
  return plane * Product(spatial) + within;
}

Outputs MaxPool(const Node& node, Builder& graph) {
  const Term image = ChannelsLast(node, graph);
  const Geometry geometry = PoolGeometry(node, image, graph);
  const Value maxima = ChannelsFirst(Pool(Fn::kMax, image, geometry, graph), graph);
  node.IgnoreAttributes({"storage_order"});  // It concerns only the indices.
  if (!node.HasOutput(1)) return maxima;
  return Values{maxima, PlacesOfMaxima(node, maxima, geometry, graph)};
}

// The indices are places in the flattened result, as MaxPool gives them for an input of that shape.
Outputs MaxUnpool(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 3, kMostAxes);
  Shape shape = ShapeOf(x);
  const Window window = PoolWindow(node, x);
  for (auto [size, axis] : llvm::zip(llvm::drop_begin(shape, 2), window)) {
    size = (size - 1) * axis.stride + axis.Extent() - axis.low - axis.high;
  }
  shape = node.HasInput(2) ? node.ListedSizes(2) : graph.AsShape(shape);
  const Value zeros = graph.Broadcast(graph.Scalar(ElementOf(x), 0), {Product(shape)});
  const Value places =
      graph.WithoutWrapping(graph.Conform(node.Indices(1), ShapeOf(x)), Product(shape));
  return graph.Reshape(graph.Scatter(std::nullopt, zeros, {places}, x, 0), shape);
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

// Combines the taps of [planes, windows..., taps..., 1] that fall on each pixel. A term for each
// window, in place of a reduction, lets vectors run along the width.
Value AddOverlaps(Fn add, Value parts, const Window& window, const Shape& image, Builder& graph) {
  const int64_t last = std::ssize(image) + 1;
  const Value overlaps = graph.Overlaps(parts, window, Join({Shape{ShapeOf(parts)[0]}, image}));
  const Value terms = graph.MergeAxesFrom(overlaps, last);
  Value sum = graph.SliceAxis(terms, last, 0, 1);
  for (int64_t turn = 1; turn < ShapeOf(terms)[last].constant(); ++turn) {
    sum = graph.Map(add, {sum, graph.SliceAxis(terms, last, turn, 1)});
  }
  return sum;
}

Outputs Col2Im(const Node& node, Builder& graph) {
  const Term columns = node.InputOfRank(0, 3, 3);
  const Shape image = node.ListedSizes(1);
  const Shape block = node.ListedSizes(2);
  const int64_t rank = std::ssize(image);
  if (rank == 0 || block.size() != image.size()) {
    Reject("has blocks of {} axes for an image of {}", block.size(), rank);
  }
  const Window window = ReadWindow(node, Sizes(rank, 1));
  Shape padded;
  Shape windows;
  Index corner(2);
  for (const auto [axis, size, taps] : llvm::zip(window, image, block)) {
    const Dim extent = (taps - 1) * axis.dilation + 1;
    padded.push_back(size + axis.low + axis.high);
    graph.RequireAtMost(1, taps);
    graph.RequireAtMost(extent, padded.back());
    windows.push_back(graph.Abbreviated(FloorDiv(padded.back() - extent, axis.stride) + 1));
    corner.emplace_back(axis.low);
  }
  const Shape lookups = {Product(block), Product(windows)};
  const Shape planes = {ShapeOf(columns)[0],
                        graph.Abbreviated(FloorDiv(ShapeOf(columns)[1], lookups[0]))};
  const Value checked = graph.Conform(columns, {planes[0], planes[1] * lookups[0], lookups[1]});
  const Fn add = ElementOf(columns) == ElementType::kBool ? Fn::kMax : Fn::kAdd;
  if (IsStatic(block) && IsKnownAtMost(lookups[0], kMostUnrolledTaps)) {
    const Value taps =
        graph.Transpose(graph.Reshape(checked, Join({Shape{Product(planes)}, lookups})), {0, 2, 1});
    const Value parts =
        graph.Reshape(taps, Join({Shape{Product(planes)}, windows, block, Shape{1}}));
    return graph.Reshape(AddOverlaps(add, parts, window, image, graph), Join({planes, image}));
  }
  Term place(graph, graph.DimValue(0));
  for (int64_t axis = 0; axis < rank; ++axis) {
    place = place * padded[axis] + TapPositions(window, windows, block, axis, graph);
  }
  const Value places = graph.Transpose(graph.Reshape(place, {lookups[1], lookups[0]}), {1, 0});
  const Value zeros =
      graph.Broadcast(graph.Scalar(ElementOf(columns), 0), Join({planes, Shape{Product(padded)}}));
  const Value sums =
      graph.Scatter(add, zeros, {places}, graph.Reshape(checked, Join({planes, lookups})), 2);
  return graph.Slice(graph.Reshape(sums, Join({planes, padded})), corner, Join({planes, image}),
                     Sizes(rank + 2, 1));
}

}  // namespace

OperatorTable PoolOperators() {
  return {
      {"AveragePool", AveragePool}, {"Col2Im", Col2Im},       {"LpPool", LpPool},
      {"MaxPool", MaxPool},         {"MaxUnpool", MaxUnpool},
  };
}

}  // namespace ingot::frontend::onnx
