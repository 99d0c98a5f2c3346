// Evaluating and printing the expressions of a validated entry point.

#ifndef INGOT_FORMATS_EXPRESSION_H_
#define INGOT_FORMATS_EXPRESSION_H_

#include <cstdint>
#include <limits>
#include <span>
#include <string>

#include "formats/manifest.h"

namespace ingot::manifest {

// Stands for any value too large for 64 bits.
inline constexpr int64_t kSaturated = std::numeric_limits<int64_t>::max();

// Sets `values[id]` for every expression, from the values of the symbols. Returns false if some
// value overflowed; it then reads as kSaturated, or as its negation.
bool Evaluate(std::span<const Expression> expressions, std::span<const int64_t> symbols,
              std::span<int64_t> values);

// "past + 2*seq"
std::string ExpressionText(const EntryPoint& entry, ExpressionId id);

// "f32[batch,3,224,224]"
std::string TypeText(const EntryPoint& entry, const Port& port);

}  // namespace ingot::manifest

#endif  // INGOT_FORMATS_EXPRESSION_H_
