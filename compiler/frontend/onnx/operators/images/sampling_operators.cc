// Operators that read an image at places that data gives: grids of points, and regions of interest.

#include <algorithm>

#include "compiler/frontend/builder/control_flow.h"
#include "compiler/frontend/builder/interpolation.h"
#include "compiler/frontend/onnx/operators/helpers/window_geometry.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

// A grid's coordinates run from -1 to 1: between the centres of the outermost pixels if the corners
// are aligned, and otherwise between their outer edges. They list the last axis first.

Outputs AffineGrid(const Node& node, Builder& graph) {
  const Shape size = node.ListedSizes(1);
  const int64_t rank = std::ssize(size) - 2;
  if (rank < 1) Reject("the size has {} entries, but needs at least 3", size.size());
  const Value theta = graph.Conform(node.Input(0).Widened(), {size[0], rank, rank + 1});
  const auto column = [&](int64_t number) {
    const Shape shape = Join({Shape{size[0]}, Shape(rank, 1), Shape{rank}});
    return Term(graph, graph.Reshape(graph.SliceAxis(theta, 2, number, 1), shape));
  };
  Term grid = column(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Dim& count = size[axis + 2];
    const Term twice = Term(graph, graph.Iota(count)).As(ElementOf(theta)) * 2.0;
    const Term line =
        node.Flag("align_corners") ? twice / Max(count - 1, 1) : (twice + 1.0) / count;
    grid = grid + column(rank - 1 - axis) * graph.Along(line - 1.0, axis + 1, rank + 2);
  }
  return grid.As(ElementOf(node.Input(0)));
}

Outputs GridSample(const Node& node, Builder& graph) {
  const Term input = ChannelsLast(node, graph);
  const Term image = IsFloat(ElementOf(input)) ? input.Widened() : input.As(ElementType::kF64);
  const int64_t rank = RankOf(image) - 2;
  Shape shape = ShapeOf(node.InputOfRank(1, rank + 2, rank + 2));
  shape.front() = ShapeOf(image).front();
  shape.back() = rank;
  const Value grid = graph.Conform(node.Input(1).As(ElementOf(image)), shape);
  std::string_view mode =
      node.Choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  if (mode.starts_with("bi")) mode.remove_prefix(2);
  const std::string_view padding = node.Choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligned = node.Flag("align_corners");
  const std::string_view reflection = aligned ? "reflect" : "symmetric";

  std::vector<Taps> taps;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Dim& size = ShapeOf(image)[axis + 1];
    const Term doubled =
        Term(graph, graph.Row(graph.MoveAxis(grid, rank + 1, 0), rank - 1 - axis)) + 1.0;
    const Term pixels = aligned ? doubled * 0.5 * (size - 1) : (doubled * size - 1.0) * 0.5;
    // However far outside a point lies, its distance to its neighbours stays finite.
    Taps around = TapsAround(Clamp(pixels, -1e9, 1e9), mode, graph);
    if (padding == "zeros") {
      around = around.WithZerosOutside(size);
    } else {
      around.positions =
          FoldInside(padding == "border" ? "edge" : reflection, around.positions, size);
    }
    taps.push_back(around);
  }
  const Value batch = graph.Along(graph.Iota(shape[0]), 0, rank + 1);
  return ChannelsFirst(graph.Cast(Interpolate(image, {batch}, taps, graph), ElementOf(input)),
                       graph);
}

// Regions of interest in a channels-last image, and the bins into which each is divided.
struct Regions {
  Value image;
  Value batch;    // For each region, the image that it lies in.
  Value corners;  // [regions, 4]: left, top, right and bottom, in pixels.
  Shape bins;

  // On the spatial axis `axis`, the start (0) or end (1) of each region, as `rank` axes.
  Term Edge(int64_t axis, int64_t end, int64_t rank, Builder& graph) const {
    const Value edges = graph.Row(graph.Transpose(corners, {1, 0}), 2 * end + 1 - axis);
    return {graph, graph.Along(edges, 0, rank)};
  }
};

// Each bin's samples lie on an even grid. The points are [regions, bins..., samples...].
Value AlignRegions(const Node& node, const Regions& regions, bool half_pixel, Builder& graph) {
  constexpr int64_t kRank = 5;
  std::vector<Taps> taps;
  Dim samples = 1;
  for (int64_t axis = 0; axis < 2; ++axis) {
    const Term start = regions.Edge(axis, 0, kRank, graph);
    const Term extent = regions.Edge(axis, 1, kRank, graph) - start;
    const Term bin = (half_pixel ? extent : Max(extent, 1.0)) / regions.bins[axis];
    const int64_t ratio = node.Int("sampling_ratio", 0);
    const Dim count = ratio > 0 ? Positive(ratio, "sampling_ratio")
                                : graph.SizeOf(Max(bin.Apply(Fn::kCeil), 0.0));
    const auto counting = [&](const Dim& size, int64_t along) {
      return Term(graph, graph.Along(graph.Iota(size), along, kRank)).As(ElementOf(bin));
    };
    const Term point = start + counting(regions.bins[axis], 1 + axis) * bin +
                       (counting(count, 3 + axis) + 0.5) * bin / count;
    // A point up to one pixel outside takes the value at the edge.
    const Dim& size = ShapeOf(regions.image)[1 + axis];
    const Term near(graph, graph.InsertAxis((point >= -1.0) & (point <= size), kRank));
    const Taps around = TapsAround(Clamp(point, 0.0, size - 1), "linear", graph);
    taps.push_back({FoldInside("edge", around.positions, size), around.weights, near});
    samples = samples * count;
  }
  const Value terms =
      WeighNeighbours(regions.image, {graph.Along(regions.batch, 0, kRank)}, taps, graph);
  if (node.Choice("mode", {"avg", "max"}) == "avg") {
    return Term(graph, graph.Reduce(Fn::kAdd, terms, {3, 4, 5, 6})) / Max(samples, 1);
  }
  const Term most(graph, graph.Reduce(Fn::kMax, terms, {3, 4, 5, 6}));
  return Select(most.Lift(samples) > 0.0, most, 0.0);
}

Outputs RoiAlign(const Node& node, Builder& graph) {
  const Term image(graph, graph.MoveAxis(node.InputOfRank(0, 4, 4).Widened(), 1, 3));
  const Dim count = ShapeOf(node.InputOfRank(1, 2, 2))[0];
  Names modes = {"half_pixel", "output_half_pixel"};
  if (node.opset() < 16) std::ranges::reverse(modes);
  const bool half_pixel = node.Choice("coordinate_transformation_mode", modes) == "half_pixel";
  const Term corners(graph, graph.Conform(node.Input(1).Widened(), {count, 4}));
  const Regions all{
      image,
      graph.WithoutWrapping(graph.Conform(node.Indices(2), {count}), ShapeOf(image)[0]),
      corners * node.Float("spatial_scale", 1) - (half_pixel ? 0.5 : 0),
      {Positive(node.Int("output_height", 1), "output_height"),
       Positive(node.Int("output_width", 1), "output_width")}};
  // With no ratio given, each region has a number of samples of its own.
  const auto one_region = [&](Body& body, const Dim& number, const Values&) {
    const auto pick = [&](Value list) { return body.SliceAxis(body.Capture(list), 0, number, 1); };
    const Regions one{body.Capture(image), pick(all.batch), pick(all.corners), all.bins};
    return Iteration{.scanned = {body.RemoveAxis(AlignRegions(node, one, half_pixel, body), 0)}};
  };
  const Value pooled = node.Int("sampling_ratio", 0) > 0
                           ? AlignRegions(node, all, half_pixel, graph)
                           : Repeat(graph, {.limit = count}, one_region)[0];
  return ChannelsFirst(graph.Cast(pooled, ElementOf(node.Input(0))), graph);
}

// Every bin reads as many pixels as the largest, repeating its last. The points are
// [regions, bins..., pixels...].
Outputs MaxRoiPool(const Node& node, Builder& graph) {
  constexpr int64_t kRank = 5;
  const Term image(graph, graph.MoveAxis(node.InputOfRank(0, 4, 4), 1, 3));
  const Dim count = ShapeOf(node.InputOfRank(1, 2, 2))[0];
  const Value rois = graph.Conform(node.Input(1).Widened(), {count, 5});
  const Term scaled = Term(graph, graph.SliceAxis(rois, 1, 1, 4)) * node.Float("spatial_scale", 1);
  const Sizes bins = ListAttribute(node, "pooled_shape", 2, 1);
  const Value batch = graph.Cast(graph.Row(graph.Transpose(rois, {1, 0}), 0), ElementType::kI64);
  const Regions regions{image, graph.WithoutWrapping(batch, ShapeOf(image)[0]),
                        (Abs(scaled) + 0.5).Apply(Fn::kFloor) * scaled.Apply(Fn::kSign)};
  Values indices = {graph.Along(regions.batch, 0, kRank)};
  Shape points = {count, bins[0], bins[1]};
  Term filled(graph, graph.Scalar(ElementType::kBool, 1));
  for (int64_t axis = 0; axis < 2; ++axis) {
    const Dim& size = ShapeOf(image)[1 + axis];
    const Term start = regions.Edge(axis, 0, kRank, graph);
    const Term bin = Max(regions.Edge(axis, 1, kRank, graph) - start + 1.0, 1.0) / Dim(bins[axis]);
    const Term number =
        Term(graph, graph.Along(graph.Iota(bins[axis]), 1 + axis, kRank)).As(ElementOf(bin));
    const auto boundary = [&](Term place, Fn rounding) {
      return Clamp(((place * bin).Apply(rounding) + start).As(ElementType::kI64), 0.0, size);
    };
    const Term first = boundary(number, Fn::kFloor);
    const Term end = boundary(number + 1.0, Fn::kCeil);
    const Term longest(graph, graph.Reduce(Fn::kMax, end - first, AxisRange(0, kRank)));
    points.push_back(graph.SizeOf(Max(longest, 1.0)));
    const Term pixel = first + graph.Along(graph.Iota(points.back()), 3 + axis, kRank);
    indices.push_back(Max(Min(pixel, end - 1.0), 0.0));
    filled = filled & (first < end);
  }
  for (Value& index : indices) index = graph.Stretch(index, points);
  const Term most(graph, graph.Reduce(Fn::kMax, graph.Gather(image, indices, 0), {3, 4}));
  return ChannelsFirst(Select(Term(graph, graph.RemoveAxis(filled, 4)), most, 0.0), graph);
}

}  // namespace

OperatorTable SamplingOperators() {
  return {
      {"AffineGrid", AffineGrid},
      {"GridSample", GridSample},
      {"MaxRoiPool", MaxRoiPool},
      {"RoiAlign", RoiAlign},
  };
}

}  // namespace ingot::frontend::onnx
