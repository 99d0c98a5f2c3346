// Resizing, one axis at a time, as gathers. Source positions are exact fractions, computed in
// integers, so that no rounding error picks the wrong neighbour.

#include <algorithm>

#include "compiler/import/known_number.h"
#include "compiler/import/operators.h"

namespace ingot::onnx {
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
};

Method ReadMethod(const Node& node) {
  if (node.opset() < 11) return {node.Choice("mode", {"nearest", "linear", "bilinear"})};
  if (node.Flag("antialias")) Reject("antialias is not supported");
  return {node.Choice("mode", {"nearest", "linear", "cubic"}),
          node.Choice("coordinate_transformation_mode",
                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                       "asymmetric", "tf_half_pixel_for_nn"}),
          node.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
          node.Float("cubic_coeff_a", -0.75), node.Flag("exclude_outside")};
}

Sampling SamplingOf(std::string_view coordinates, const Dim& input, const AxisScale& scale) {
  const auto& [p, q, size] = scale;
  if (coordinates == "asymmetric") return {q, 0, p};
  if (coordinates == "align_corners") {
    if (p == size && q == input) return {input - 1, 0, Max(size - 1, 1)};
    return {(input - 1) * q, 0, Max(p * input - q, 1)};
  }
  if (coordinates == "tf_half_pixel_for_nn") return {2 * q, q, 2 * p};
  if (coordinates == "half_pixel_symmetric") return {2 * q, q - p + input * p - size * q, 2 * p};
  if (coordinates == "pytorch_half_pixel") return {2 * q, (q - p) * IndicateLess(1, size), 2 * p};
  return {2 * q, q - p, 2 * p};
}

// The weight of a neighbour at `distance`, which is at most 1 for an `inner` one and else 1 to 2.
Term WeightOf(const Method& method, Term distance, bool inner) {
  const double a = method.cubic_a;
  if (method.mode != "cubic") return 1.0 - distance;
  if (inner) return (distance * (a + 2) - (a + 3)) * distance * distance + 1.0;
  return (((distance - 5.0) * distance + 8.0) * distance - 4.0) * a;
}

Value Resample(Value x, int64_t axis, const AxisScale& scale, const Method& method,
               Builder& graph) {
  const Dim last = ShapeOf(x)[axis] - 1;
  const auto [slope, offset, divisor] = SamplingOf(method.coordinates, last + 1, scale);
  // Positions are above -1. With 1 added, the division, which truncates, rounds down.
  const Term shifted = Term(graph, graph.Iota(scale.size)) * slope + (offset + divisor);
  const auto neighbours = [&](Term position) {
    return Term(graph, graph.Gather(x, {Clamp(position, 0.0, last)}, axis));
  };
  if (method.mode == "nearest") {
    const std::map<std::string_view, Dim> nudges = {
        {"floor", 0},
        {"ceil", divisor - 1},
        {"round_prefer_floor", FloorDiv(divisor - 1, 2)},
        {"round_prefer_ceil", FloorDiv(divisor, 2)}};
    return neighbours((shifted + nudges.at(method.rounding)) / divisor - 1.0);
  }

  const Term below = shifted / divisor - 1.0;
  const Term fraction = (shifted % divisor).As(ElementOf(x)) / divisor;
  const int radius = method.mode == "cubic" ? 2 : 1;
  std::vector<std::pair<Term, Term>> taps;
  Term total = fraction.Lift(0.0);
  for (int tap = 1 - radius; tap <= radius; ++tap) {
    const Term position = below + Dim(tap);
    Term weight = WeightOf(method, Abs(fraction - Dim(tap)), tap == 0 || tap == 1);
    if (method.exclude_outside) {
      weight = Select((position >= 0.0) & (position <= last), weight, 0.0);
      total = total + weight;
    }
    taps.emplace_back(position, weight);
  }
  Value sum;
  for (const auto& [position, weight] : taps) {
    const Value share =
        graph.Along(method.exclude_outside ? weight / total : weight, axis, RankOf(x));
    const Term term = neighbours(position) * share;
    sum = sum ? term + sum : term;
  }
  return sum;
}

std::vector<AxisScale> FromFactors(const std::vector<double>& factors, const Shape& inputs) {
  if (factors.size() != inputs.size()) {
    Reject("has {} scales for {} axes", factors.size(), inputs.size());
  }
  std::vector<AxisScale> scales;
  for (const auto [factor, input] : llvm::zip(factors, inputs)) {
    const std::optional<Fraction> fraction = SimplestFraction(factor);
    if (!fraction || factor <= 0) Reject("cannot scale by {}", factor);
    const auto [p, q] = *fraction;
    scales.push_back({p, q, FloorDiv(input * p, q)});
  }
  return scales;
}

std::vector<AxisScale> FromSizes(const Node& node, const Shape& inputs, Builder& graph) {
  const Shape sizes = node.KnownDims(3);
  if (sizes.size() != inputs.size()) {
    Reject("has {} sizes for {} axes", sizes.size(), inputs.size());
  }
  CheckShape(sizes);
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

  if (!IsStatic(sizes) || !IsStatic(inputs)) Reject("keeping the aspect ratio needs fixed sizes");
  const auto [least, most] =
      std::ranges::minmax(scales, [](const AxisScale& a, const AxisScale& b) {
        return !IsKnownAtMost(b.numerator * a.denominator, a.numerator * b.denominator);
      });
  const auto& [p, q, ignored] = policy == "not_larger" ? least : most;
  for (auto [scale, input] : llvm::zip(scales, inputs)) {
    scale = {p, q, FloorDiv(2 * input * p + q, 2 * q)};
  }
  return scales;
}

std::vector<AxisScale> ReadScales(const Node& node, const Shape& inputs, Builder& graph) {
  if (const auto factors = node.Find<std::vector<double>>("scales")) {
    return FromFactors(*factors, inputs);
  }
  if (node.HasInput(3) && Product(ShapeOf(node.Input(3))) != 0) {
    return FromSizes(node, inputs, graph);
  }
  return FromFactors(node.KnownFloats(node.opset() < 11 ? 1 : 2), inputs);
}

Outputs Resize(const Node& node, Builder& graph) {
  const Term input = node.Input(0);
  const Method method = ReadMethod(node);
  const int64_t rank = RankOf(input);
  const Sizes axes = DistinctAxes(node.Find<Sizes>("axes").value_or(AxisRange(0, rank)), rank);
  const std::vector<AxisScale> scales = ReadScales(node, Permute(ShapeOf(input), axes), graph);

  Value x = input;
  if (method.mode != "nearest") {
    x = IsFloat(ElementOf(input)) ? input.Widened() : input.As(ElementType::kF32);
  }
  for (const auto [axis, scale] : llvm::zip(axes, scales)) {
    if (scale.numerator != scale.denominator) x = Resample(x, axis, scale, method, graph);
  }
  if (IsFloat(ElementOf(x)) && !IsFloat(ElementOf(input))) x = graph.Map(Fn::kRound, {x});
  return graph.Cast(x, ElementOf(input));
}

}  // namespace

OperatorTable ResizeOperators() { return {{"Resize", Resize}, {"Upsample", Resize}}; }

}  // namespace ingot::onnx
