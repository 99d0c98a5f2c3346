#include "tools/compiler/verify/comparison.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ingot {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Masks write the type's lowest value for "minus infinity", which says nothing about the others.
double LargestMagnitude(const HostTensor& tensor) {
  const double mask = tensor.type() == ElementType::kF16 ? 6e4 : 1e38;
  double largest = 0;
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const double magnitude = std::abs(tensor.Get<double>(i));
    if (magnitude < mask) largest = std::max(largest, magnitude);
  }
  return largest;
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
  const double largest = LargestMagnitude(expected);

  double worst_excess = -kInfinity;
  Sizes index(actual.shape.size());
  for (int64_t i = 0, count = given.count(); i < count; ++i, Advance(index, given.sizes())) {
    const auto value = expected.Get<double>(i);
    const double scale = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
    const double allowed = tolerance.absolute + relative * scale;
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
