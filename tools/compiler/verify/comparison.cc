#include "tools/compiler/verify/comparison.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace ingot {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// An element is held to a scale of at most this many times its own, or the tensor's usual one.
constexpr double kWidestRange = 32;

struct Magnitudes {
  double usual = 0;  // The upper quartile of those that are not zero.
  double largest = 0;
};

// Masks write the type's lowest value for "minus infinity", which says nothing about the others.
Magnitudes MagnitudesOf(const HostTensor& tensor) {
  const double mask = tensor.type() == ElementType::kF16 ? 6e4 : 1e38;
  std::vector<double> magnitudes;
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const double magnitude = std::abs(tensor.Get<double>(i));
    if (magnitude > 0 && magnitude < mask) magnitudes.push_back(magnitude);
  }
  if (magnitudes.empty()) return {};
  const auto quartile = magnitudes.begin() + (std::ssize(magnitudes) - 1) * 3 / 4;
  std::ranges::nth_element(magnitudes, quartile);
  return {*quartile, std::ranges::max(magnitudes)};
}

double ScaleOf(double value, const Magnitudes& magnitudes, ElementType coarsest) {
  const double own = std::isfinite(value) ? std::abs(value) : 0;
  // The noise of a half type swamps small elements even where nothing is wrong.
  if (ByteSize(coarsest) == 2) return std::max(own, magnitudes.largest);
  const double nearby = kWidestRange * std::max(own, magnitudes.usual);
  return std::max(own, std::min(nearby, magnitudes.largest));
}

double ErrorAt(const HostTensor& actual, const HostTensor& expected, int64_t position) {
  const auto a = actual.Get<double>(position);
  const auto b = expected.Get<double>(position);
  if (!IsFloat(expected.type())) {
    // Doubles cannot tell large integers apart.
    const bool equal = actual.Get<int64_t>(position) == expected.Get<int64_t>(position);
    return equal ? 0 : std::max(std::abs(a - b), 1.0);
  }
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : kInfinity;
}

}  // namespace

double DefaultTolerance(ElementType type) {
  // clang-format off
  switch (type) {
    case ElementType::kF64:  return 1e-9;
    case ElementType::kF32:  return 1e-4;
    case ElementType::kF16:  return 1e-2;
    case ElementType::kBF16: return 5e-2;
    default:                 return 0;
  }
  // clang-format on
}

Difference Compare(const TensorView& actual, const HostTensor& expected,
                   const Tolerance& tolerance) {
  Difference difference{std::string(actual.name), TypeText(actual.type, actual.shape),
                        TypeText(expected.type(), expected.sizes())};
  if (!difference.matches()) return difference;
  const HostTensor given(actual.type, expected.sizes(), actual.data.data(), nullptr);
  const double relative =
      tolerance.relative.value_or(IsFloat(actual.type) ? DefaultTolerance(tolerance.coarsest) : 0);
  const Magnitudes magnitudes = MagnitudesOf(expected);

  double worst_excess = -kInfinity;
  Sizes index(actual.shape.size());
  for (int64_t i = 0, count = given.count(); i < count; ++i, Advance(index, given.sizes())) {
    const auto value = expected.Get<double>(i);
    const double allowed =
        tolerance.absolute + relative * ScaleOf(value, magnitudes, tolerance.coarsest);
    const double error = ErrorAt(given, expected, i);
    if (error > allowed) ++difference.mismatches;
    if (error - allowed <= worst_excess) continue;
    worst_excess = error - allowed;
    difference.index = index;
    difference.actual = given.Get<double>(i);
    difference.expected = value;
    difference.error = error;
    difference.allowed = allowed;
  }
  return difference;
}

}  // namespace ingot
