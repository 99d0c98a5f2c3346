// The discrete Fourier transform of any length, fixed or dynamic, in n log n steps.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_FOURIER_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_FOURIER_H_

#include "compiler/frontend/builder/builder.h"

namespace ingot::frontend {

// A transform of `length`, forwards for a sign of -1 and backwards for 1. Neither is scaled.
struct Fourier {
  Dim length;
  double sign;

  // The first `count` elements of the transform of f64[rows..., at most length, 1 or 2], as
  // [rows..., count, 2]. The last axis holds the real and the imaginary part.
  Value Apply(Value x, const Dim& count, Builder& graph) const;
};

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_FOURIER_H_
