// Transcendental functions of f32, as inline polynomials.
//
// Each is within a few units in the last place, keeps NaN, and has the right limits at infinity.
// GELU's error is relative to its argument, as is that of its formula.

#ifndef INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_TRANSCENDENTALS_H_
#define INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_TRANSCENDENTALS_H_

#include "compiler/codegen/cpu/language/val.h"

namespace ingot::cpu {

Val Exp(Val x);
// The same for a whole vector of AVX-512, which scales by a power of two in one instruction.
Val ExpByScaling(Val x);
// Quicker, for x <= 0. Results that would be subnormal may be 0.
Val ExpOfNonPositive(Val x);
Val Log(Val x);
Val Tanh(Val x);
Val Sigmoid(Val x);
Val Erf(Val x);
Val Gelu(Val x);
Val GeluTanh(Val x);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_TRANSCENDENTALS_H_
