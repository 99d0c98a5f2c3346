// Instructions that multiply the two or four narrow numbers in each lane, and add up the products.

#ifndef INGOT_COMPILER_CODEGEN_CPU_WORDS_H_
#define INGOT_COMPILER_CODEGEN_CPU_WORDS_H_

#include "compiler/codegen/cpu/target.h"
#include "compiler/codegen/cpu/val.h"

namespace ingot::cpu {

// The lanes of `left` and `right` are i32. Those of `left` hold elements of `type`: u8, which meets
// i8 on the right, or i16 or bf16, which meet their like.
Val MultiplyAddWords(Val left, Val right, Val sums, ElementType type, const Target& target);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_WORDS_H_
