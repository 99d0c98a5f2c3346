// Instructions on the narrow numbers that a lane of 32 bits holds.

#ifndef INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_WORDS_H_
#define INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_WORDS_H_

#include "compiler/codegen/access.h"
#include "compiler/codegen/cpu/language/val.h"
#include "compiler/target/cpu.h"

namespace ingot::cpu {

// Multiplies the two or four numbers in each lane, and adds the products to `sums`. The lanes of
// `left` and `right` are i32. Those of `left` hold elements of `type`: u8, which meets i8 on the
// right, or i16 or bf16, which meet their like.
Val MultiplyAddWords(Val left, Val right, Val sums, ElementType type, const Target& target);

// The same for u8 and i8, and up to eight words of each, where the u8 are `codes` of so many bits.
// Small codes let a processor without VNNI add in 16 bits.
Val MultiplyAddCodes(llvm::ArrayRef<Val> codes, llvm::ArrayRef<Val> bytes, Val sums, int64_t bits,
                     const Target& target);

// Words of two bf16, from two vectors of f32: of neighbouring lanes, or of the same lane of each.
Val PairUp(Val low, Val high, const Target& target);
Val Interleave(Val low, Val high, const Target& target);

// For 16 lanes of i32: the low four bits of each, as f32, less `zero`. It takes one instruction.
Val CenterNibbles(Val words, double zero);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_WORDS_H_
