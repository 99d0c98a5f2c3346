// Between f32 and the bits of f16 or bf16, with no call to a support library.

#ifndef INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_HALVES_H_
#define INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_HALVES_H_

#include "compiler/codegen/access.h"
#include "compiler/codegen/cpu/language/val.h"
#include "compiler/target/cpu.h"

namespace ingot::cpu {

Val WidenHalf(Val bits, ElementType type, const Target& target);
// Rounds to nearest, and ties to even.
Val NarrowToHalf(Val value, ElementType type, const Target& target);

// What a tensor of `type` would hold of `value`.
inline Val RoundTo(Val value, ElementType type, const Target& target) {
  return ComputeType(type) == type ? value
                                   : WidenHalf(NarrowToHalf(value, type, target), type, target);
}

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_HALVES_H_
