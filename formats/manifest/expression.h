// Evaluating and printing the expressions of a validated entry point.

#ifndef INGOT_FORMATS_MANIFEST_EXPRESSION_H_
#define INGOT_FORMATS_MANIFEST_EXPRESSION_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/manifest/manifest.h"

namespace ingot::manifest {

// Stands for any value too large for 64 bits.
inline constexpr int64_t kSaturated = std::numeric_limits<int64_t>::max();

// Sets `values[id]` for every expression, from the values of the symbols. Returns false if some
// value overflowed; it then reads as kSaturated, or as its negation.
bool Evaluate(std::span<const Expression> expressions, std::span<const int64_t> symbols,
              std::span<int64_t> values);

// The same, for only the expressions that `ids` lists in order.
bool Evaluate(std::span<const Expression> expressions, std::span<const ExpressionId> ids,
              std::span<const int64_t> symbols, std::span<int64_t> values);

// The expressions whose values depend on any of `symbols`, in order.
std::vector<ExpressionId> Dependents(const EntryPoint& entry, std::span<const SymbolId> symbols);

std::vector<SymbolId> InnerSymbols(const EntryPoint& entry);
std::optional<SymbolId> RankSymbol(const EntryPoint& entry);

// Whether `symbol` is the whole of a dimension of one of `tensors`, which are ports or states.
template <typename Tensors>
bool IsDimensionOf(const EntryPoint& entry, SymbolId symbol, const Tensors& tensors) {
  for (const auto& tensor : tensors) {
    for (const ExpressionId id : tensor.shape) {
      const Expression& size = entry.expressions[id];
      if (size.kind == Expression::Kind::kSymbol && size.value == symbol) return true;
    }
  }
  return false;
}

// "past + 2*seq"
std::string ExpressionText(const EntryPoint& entry, ExpressionId id);

// "f32[batch,3,224,224]"
std::string TypeText(const EntryPoint& entry, ElementType type,
                     std::span<const ExpressionId> shape);

inline std::string TypeText(const EntryPoint& entry, const Port& port) {
  return TypeText(entry, port.type, port.shape);
}

}  // namespace ingot::manifest

#endif  // INGOT_FORMATS_MANIFEST_EXPRESSION_H_
