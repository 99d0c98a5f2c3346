#include "compiler/frontend/builder/known_number.h"

#include <cmath>
#include <utility>

namespace ingot::frontend {

std::optional<Fraction> SimplestFraction(double value) {
  constexpr double kLargest = 1 << 30;
  if (value == 0) return Fraction{0, 1};
  // The convergents of the continued fraction.
  std::pair<double, double> previous{0, 1};
  std::pair<double, double> current{1, 0};
  for (double rest = std::abs(value);; rest = 1 / (rest - std::floor(rest))) {
    previous = std::exchange(current, {std::floor(rest) * current.first + previous.first,
                                       std::floor(rest) * current.second + previous.second});
    const double numerator = std::copysign(current.first, value);
    const double denominator = current.second;
    if (std::isnan(rest) || current.first > kLargest || denominator > kLargest) return std::nullopt;
    if (static_cast<float>(numerator / denominator) == static_cast<float>(value)) {
      return Fraction{static_cast<int64_t>(numerator), static_cast<int64_t>(denominator)};
    }
  }
}

std::optional<KnownRatio> AsRatio(const KnownNumber& number) {
  const std::optional<Fraction> scale = SimplestFraction(number.scale);
  if (!scale) return std::nullopt;
  return KnownRatio{number.dim * scale->numerator, scale->denominator};
}

Dim IndicateLess(const Dim& a, const Dim& b) { return Max(Min(b - a, 1), 0); }

Dim IndicateEqual(const Dim& a, const Dim& b) {
  return 1 - IndicateLess(a, b) - IndicateLess(b, a);
}

Dim Choose(const Dim& indicator, const Dim& a, const Dim& b) {
  return indicator * a + (1 - indicator) * b;
}

std::optional<Dim> TruncatingDiv(const Dim& dividend, const Dim& divisor) {
  if (IsKnownAtMost(0, divisor)) {
    return FloorDiv(Max(dividend, 0), divisor) - FloorDiv(Max(-dividend, 0), divisor);
  }
  if (IsKnownAtMost(divisor, 0)) return TruncatingDiv(-dividend, -divisor);
  return std::nullopt;
}

}  // namespace ingot::frontend
