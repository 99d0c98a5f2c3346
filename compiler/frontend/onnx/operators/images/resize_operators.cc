// Resizing, one axis at a time, as gathers. Source positions are exact fractions, computed in
// integers, so that no rounding error picks the wrong neighbour.

#include <algorithm>

#include "compiler/frontend/builder/interpolation.h"
#include "compiler/frontend/builder/known_number.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

// An axis grows by the factor numerator / denominator, to `size`.
struct AxisScale {
  Dim numerator;
  Dim denominator;
  Dim size;
};

// Position x of the result samples the input at (slope * x + offset) / divisor.
struct Sampling {
  Dim slope;
  Dim offset;
  Dim divisor;
};

struct Method {
  std::string_view mode;
  std::string_view coordinates = "asymmetric";
  std::string_view rounding = "floor";
  double cubic_a = 0;
  bool exclude_outside = false;
  bool antialias = false;
  double extrapolation = 0;
};

// Where the result's positions on one axis lie in the input: a whole part, and the rest as f64.
struct Sources {
  Term below;
  Term fraction;
};

Method ReadMethod(const Node& node) {
  if (node.opset() < 11) return {node.Choice("mode", {"nearest", "linear", "bilinear"})};
  return {node.Choice("mode", {"nearest", "linear", "cubic"}),
          node.Choice("coordinate_transformation_mode",
                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                       "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
          node.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
          node.Float("cubic_coeff_a", -0.75),
          node.Flag("exclude_outside"),
          node.Flag("antialias"),
          node.Float("extrapolation_value", 0)};
}

Sampling SamplingOf(std::string_view coordinates, const Dim& input, const AxisScale& scale) {
  const auto& [p, q, size] = scale;
  if (coordinates == "asymmetric") return {q, 0, p};
  if (coordinates == "align_corners") return {input - 1, 0, Max(size - 1, 1)};
  if (coordinates == "tf_half_pixel_for_nn") return {2 * q, q, 2 * p};
  if (coordinates == "half_pixel_symmetric") return {2 * q, q - p + input * p - size * q, 2 * p};
  if (coordinates == "pytorch_half_pixel") return {2 * q, (q - p) * IndicateLess(1, size), 2 * p};
  return {2 * q, q - p, 2 * p};
}

Sources Locate(const Sampling& sampling, const Dim& size, Builder& graph) {
  const auto& [slope, offset, divisor] = sampling;
  // Positions are above -1. With 1 added, the division, which truncates, rounds down.
  const Term shifted = Term(graph, graph.Iota(size)) * slope + (offset + divisor);
  return {shifted / divisor - 1.0, (shifted % divisor).As(ElementType::kF64) / divisor};
}

// For tf_crop_and_resize, whose region is given in parts of the input's extent.
Term CropCoordinates(Term start, Term end, const Dim& input, const AxisScale& scale,
                     Builder& graph) {
  const Term steps = start.Lift(scale.size - 1);
  const Term position = Term(graph, graph.Iota(scale.size)).As(ElementOf(start));
  const Term extent = (end - start) * (input - 1);
  return start * (input - 1) + Select(steps > 0.0, position * extent / steps, extent * 0.5);
}

Term Nearest(const Sources& sources, std::string_view rounding) {
  if (rounding == "floor") return sources.below;
  const Term up = rounding == "round_prefer_ceil"
                      ? sources.fraction >= 0.5
                      : sources.fraction > (rounding == "ceil" ? 0 : 0.5);
  return sources.below + up.As(ElementType::kI64);
}

Value Resample(Value x, int64_t axis, const Sources& sources, const AxisScale& scale,
               const Method& method, Builder& graph) {
  const Dim size = ShapeOf(x)[axis];
  const auto neighbours = [&](Value positions) {
    return Term(graph, graph.Gather(x, {FoldInside("edge", {graph, positions}, size)}, axis));
  };
  if (method.mode == "nearest") return neighbours(Nearest(sources, method.rounding));

  // Antialiasing stretches the filter by as much as the axis shrinks.
  const Dim narrow = method.antialias ? Min(scale.numerator, scale.denominator) : 1;
  const Dim wide = method.antialias ? scale.denominator : 1;
  const Dim radius = CeilDiv((method.mode == "cubic" ? 2 : 1) * wide, narrow);
  const Term offsets(graph, graph.Along(Term(graph, graph.Iota(2 * radius)) - (radius - 1), 0, 2));
  const Term distance = Abs(offsets.As(ElementType::kF64) - sources.fraction) * narrow / wide;
  Taps taps{offsets + sources.below, method.mode == "cubic" ? CubicWeight(distance, method.cubic_a)
                                                            : LinearWeight(distance)};
  if (method.exclude_outside) taps = taps.WithZerosOutside(size);
  if (method.exclude_outside || method.antialias) {
    taps.weights = taps.weights / graph.Reduce(Fn::kAdd, taps.weights, {0});
  }
  const Term weights = taps.weights.As(ElementOf(x));
  if (method.antialias) {
    const Shape shares = Join({ShapeOf(weights), Shape(RankOf(x) - axis - 1, 1)});
    return graph.Reduce(Fn::kAdd, neighbours(taps.positions) * graph.Reshape(weights, shares),
                        {axis});
  }
  // A sum that is written out can be fused with what follows.
  Value sum;
  for (int64_t tap = 0; tap < 2 * radius.constant(); ++tap) {
    const Term term = neighbours(graph.Row(taps.positions, tap)) *
                      graph.Along(graph.Row(weights, tap), axis, RankOf(x));
    sum = sum ? term + sum : term;
  }
  return sum;
}

// `region` holds a start and an end.
Value Crop(Value x, int64_t axis, Value region, const AxisScale& scale, const Method& method,
           Builder& graph) {
  const Dim size = ShapeOf(x)[axis];
  const Term coordinates = CropCoordinates({graph, graph.Row(region, 0)},
                                           {graph, graph.Row(region, 1)}, size, scale, graph);
  const Term below = coordinates.Apply(Fn::kFloor);
  const Sources sources{below.As(ElementType::kI64), (coordinates - below).As(ElementType::kF64)};
  const Value inside = (coordinates >= 0.0) & (coordinates <= size - 1);
  return Select(Term(graph, graph.Along(inside, axis, RankOf(x))),
                Term(graph, Resample(x, axis, sources, scale, method, graph)),
                method.extrapolation);
}

AxisScale FromFactor(double factor, const Dim& input) {
  const std::optional<Fraction> fraction = SimplestFraction(factor);
  if (!fraction || factor <= 0) Reject("cannot scale by {}", factor);
  const auto [p, q] = *fraction;
  return {p, q, FloorDiv(input * p, q)};
}

AxisScale FromFactor(Term factor, const Dim& input, Builder& graph) {
  if (const std::optional<HostTensor> known = graph.folder().AsConstant(factor)) {
    return FromFactor(known->Get<double>(0), input);
  }
  // A factor that comes with the data is rounded to parts of this, which has many divisors.
  constexpr int64_t kParts = int64_t{1024} * 27 * 25 * 7;
  const Term parts = (factor.As(ElementType::kF64) * Dim(kParts)).Apply(Fn::kRound);
  const Dim numerator = graph.SizeOf(parts, kParts << 16);
  graph.RequireAtMost(1, numerator);
  return {numerator, kParts, graph.SizeOf(factor * input)};
}

std::vector<AxisScale> FromSizes(const Node& node, const Shape& inputs, Builder& graph) {
  const Shape sizes = node.ListedSizes(3);
  if (sizes.size() != inputs.size()) {
    Reject("has {} sizes for {} axes", sizes.size(), inputs.size());
  }
  std::vector<AxisScale> scales;
  for (const auto [size, input] : llvm::zip(sizes, inputs)) {
    if (size != input) {
      graph.RequireAtMost(1, input);
      graph.RequireAtMost(1, size);
    }
    scales.push_back({size, input, size});
  }
  const std::string_view policy =
      node.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || scales.empty()) return scales;

  Dim p = scales[0].numerator;
  Dim q = scales[0].denominator;
  for (const AxisScale& other : llvm::drop_begin(scales)) {
    const Dim smaller = IndicateLess(other.numerator * q, p * other.denominator);
    const Dim wins = policy == "not_larger" ? smaller : 1 - smaller;
    p = graph.Abbreviated(Choose(wins, other.numerator, p));
    q = graph.Abbreviated(Choose(wins, other.denominator, q));
  }
  for (auto [scale, input] : llvm::zip(scales, inputs)) {
    scale = {p, q, graph.Abbreviated(FloorDiv(2 * input * p + q, 2 * q))};
  }
  return scales;
}

std::vector<AxisScale> ReadScales(const Node& node, const Shape& inputs, Builder& graph) {
  if (node.HasInput(3) && Product(ShapeOf(node.Input(3))) != 0) {
    if (node.HasInput(2) && Product(ShapeOf(node.Input(2))) != 0)
      Reject("has both scales and sizes");
    return FromSizes(node, inputs, graph);
  }
  node.IgnoreAttributes({"keep_aspect_ratio_policy"});  // It concerns only sizes.
  const auto listed = node.Find<std::vector<double>>("scales");
  const Value factors = listed ? graph.Constant(ListTensor(ElementType::kF32, *listed))
                               : node.InputOfRank(node.opset() < 11 ? 1 : 2, 1, 1);
  if (const Dim count = ShapeOf(factors)[0]; count.is_constant() && count != std::ssize(inputs)) {
    Reject("has {} scales for {} axes", count.ToString(), inputs.size());
  }
  const Value all = graph.Conform(factors, {std::ssize(inputs)});
  std::vector<AxisScale> scales;
  for (const Dim& input : inputs) {
    scales.push_back(FromFactor({graph, graph.Row(all, std::ssize(scales))}, input, graph));
  }
  return scales;
}

Outputs Resize(const Node& node, Builder& graph) {
  const Term input = node.Input(0);
  const Method method = ReadMethod(node);
  const int64_t rank = RankOf(input);
  const Sizes axes = DistinctAxes(node.Find<Sizes>("axes").value_or(AxisRange(0, rank)), rank);
  const std::vector<AxisScale> scales = ReadScales(node, Permute(ShapeOf(input), axes), graph);

  if (node.opset() >= 11) node.IgnoreInput(1);  // The region, which only one mode has.

  Value x = input;
  if (method.mode != "nearest") {
    x = IsFloat(ElementOf(input)) ? input.Widened() : input.As(ElementType::kF32);
  }
  for (const auto [i, axis, scale] : llvm::enumerate(axes, scales)) {
    if (method.coordinates == "tf_crop_and_resize") {
      const Value regions = graph.Regroup(node.Input(1).Widened(), {2, std::ssize(axes)});
      const Value region = graph.Row(graph.Transpose(regions, {1, 0}), static_cast<int64_t>(i));
      x = Crop(x, axis, region, scale, method, graph);
    } else if (scale.numerator != scale.denominator) {
      const Sampling sampling = SamplingOf(method.coordinates, ShapeOf(x)[axis], scale);
      x = Resample(x, axis, Locate(sampling, scale.size, graph), scale, method, graph);
    }
  }
  if (IsFloat(ElementOf(x)) && !IsFloat(ElementOf(input))) x = graph.Map(Fn::kRound, {x});
  return graph.Cast(x, ElementOf(input));
}

}  // namespace

OperatorTable ResizeOperators() { return {{"Resize", Resize}, {"Upsample", Resize}}; }

}  // namespace ingot::frontend::onnx
