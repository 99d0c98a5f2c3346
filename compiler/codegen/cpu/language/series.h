// Transcendental functions as plain Taylor series, after a reduction of the argument. They serve
// f64, and the rarer functions of f32. Each is within a few units in the last place.

#ifndef INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_SERIES_H_
#define INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_SERIES_H_

#include "compiler/codegen/cpu/language/val.h"

namespace ingot::cpu {

Val ExpOfF64(Val x);
Val LogOfF64(Val x);
Val TanhOfF64(Val x);

// These two take f32 or f64, of a magnitude below kLargestAngle.
inline constexpr double kLargestAngle = 0x1p20;
Val Sin(Val x);
Val Cos(Val x);

Val AtanOfF32(Val x);
// For a base that is not negative. It is NaN for 0^0, 1^inf and the like.
Val PowOfF32(Val base, Val exponent);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_SERIES_H_
