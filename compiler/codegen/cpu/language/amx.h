// The instructions of AMX, whose eight registers each hold a matrix of up to 16 by 16 words.
//
// They are given fixed parts: four hold a square of sums, two the rows that go into it from the
// left, and two the columns from the right.

#ifndef INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_AMX_H_
#define INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_AMX_H_

#include "compiler/codegen/cpu/language/code.h"

namespace ingot::cpu::amx {

inline constexpr int64_t kSide = 16;

// Words in memory, in rows that are `stride` words apart.
struct Matrix {
  Address start;
  int64_t stride;
};

// Sums in one or two registers each way.
struct Square {
  int64_t down;
  int64_t across;

  void Zero(Code& code) const;
  // Adds the products of one step of depth. `type` is that of the elements on the left.
  void Accumulate(Code& code, const Matrix& left, const Matrix& right, ElementType type) const;
  void Store(Code& code, const Matrix& to) const;
};

// Sets the registers' shapes, for steps of `depth` words.
void Configure(Code& code, int64_t depth);
// Spares the system from saving the registers whenever it switches threads.
void Release(Code& code);

}  // namespace ingot::cpu::amx

#endif  // INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_AMX_H_
