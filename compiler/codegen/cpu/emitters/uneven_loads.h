// Loads whose lanes are not known to be neighbours. A gather serves all of them, but two common
// kinds have a faster form: a small stride, and rows that were flattened into one run.

#ifndef INGOT_COMPILER_CODEGEN_CPU_EMITTERS_UNEVEN_LOADS_H_
#define INGOT_COMPILER_CODEGEN_CPU_EMITTERS_UNEVEN_LOADS_H_

#include "compiler/codegen/cpu/language/code.h"

namespace ingot::cpu {

inline constexpr int64_t kWidestShuffledStride = 4;

// The elements at `offset` from `base`, where `offset` mentions the code's LaneNumbers.
Val LoadUneven(Code& code, Address base, const Dim& offset, const Lanes& lanes);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_EMITTERS_UNEVEN_LOADS_H_
