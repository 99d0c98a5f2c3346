// Arithmetic on elements of tensors that are known in terms of the dynamic dimensions.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_KNOWN_NUMBER_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_KNOWN_NUMBER_H_

#include <cstdint>
#include <optional>

#include "base/shapes/dim.h"

namespace ingot::frontend {

struct Fraction {
  int64_t numerator;
  int64_t denominator;
};

// The simplest fraction that rounds to the same f32: 7/10 for 0.7f, as the model's author meant.
// Nothing for a value that is too large or too small to scale a size.
std::optional<Fraction> SimplestFraction(double value);

// The number dim * scale. An integer has a scale of 1, and a constant float a `dim` of 1.
struct KnownNumber {
  Dim dim;
  double scale = 1;

  double real() const { return static_cast<double>(dim.constant()) * scale; }
};

// A number as a quotient of integers.
struct KnownRatio {
  Dim numerator;
  int64_t denominator;
};

std::optional<KnownRatio> AsRatio(const KnownNumber& number);

// 1 where the relation holds, and otherwise 0.
Dim IndicateLess(const Dim& a, const Dim& b);
Dim IndicateEqual(const Dim& a, const Dim& b);
// `a` where the indicator is 1, and `b` where it is 0.
Dim Choose(const Dim& indicator, const Dim& a, const Dim& b);

// Rounds towards zero. The divisor's sign must be known.
std::optional<Dim> TruncatingDiv(const Dim& dividend, const Dim& divisor);

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_KNOWN_NUMBER_H_
