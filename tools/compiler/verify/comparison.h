// How far a tensor is from its reference, and how far it may be.

#ifndef INGOT_TOOLS_COMPILER_VERIFY_COMPARISON_H_
#define INGOT_TOOLS_COMPILER_VERIFY_COMPARISON_H_

#include <optional>
#include <string>

#include "formats/tensors/tensor.h"
#include "ops/evaluator/host_tensor.h"

namespace ingot {

// An element may be off by absolute + relative * scale. Rounding errors follow a sum's terms and
// not its result, so the scale is the largest magnitude in the reference, except that a few
// outliers do not excuse errors in the other elements.
struct Tolerance {
  // By default, integers must be equal and floats get what suits `coarsest`.
  std::optional<double> relative;
  double absolute = 0;
  // The least exact type that values pass through.
  ElementType coarsest = ElementType::kF64;
};

// What rounding in `type`, through a whole model, stays within.
double DefaultTolerance(ElementType type);

struct Difference {
  bool matches() const { return type == expected_type && mismatches == 0; }

  std::string name;
  std::string type;  // With the shape. If these two differ, nothing below is set.
  std::string expected_type;
  int64_t mismatches = 0;

  // Of the element that is furthest off, for what it is allowed.
  Sizes index;
  double actual = 0;
  double expected = 0;
  double error = 0;  // Infinite where a NaN or an infinity meets anything but its like.
  double allowed = 0;
};

Difference Compare(const TensorView& actual, const HostTensor& expected,
                   const Tolerance& tolerance);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_VERIFY_COMPARISON_H_
