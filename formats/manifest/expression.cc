#include "formats/manifest/expression.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "base/text/join.h"

namespace ingot::manifest {
namespace {

using enum Expression::Kind;

// Holds any sum or product of two values.
using Wide = __int128;

Wide FloorDivide(Wide lhs, Wide rhs) {
  const bool rounded_up = lhs % rhs != 0 && (lhs < 0) != (rhs < 0);
  return lhs / rhs - (rounded_up ? 1 : 0);
}

Wide Apply(Expression::Kind kind, Wide lhs, Wide rhs) {
  switch (kind) {
    case kAdd:
      return lhs + rhs;
    case kMul:
      return lhs * rhs;
    case kFloorDiv:
      return rhs == 0 ? 0 : FloorDivide(lhs, rhs);
    case kMod:
      return rhs == 0 ? 0 : lhs - rhs * FloorDivide(lhs, rhs);
    case kMin:
      return std::min(lhs, rhs);
    default:
      return std::max(lhs, rhs);
  }
}

// How tightly the text around an expression binds.
enum class Precedence : uint8_t { kSum, kProduct, kAtom };

// Expressions share operands, so their text can grow exponentially with their depth.
constexpr int kMaxPrintedDepth = 12;

std::string Print(const EntryPoint& entry, ExpressionId id, Precedence around, int depth) {
  using enum Precedence;
  const Expression& expression = entry.expressions[id];
  if (expression.kind == kConstant) return std::to_string(expression.value);
  if (expression.kind == kSymbol) return entry.symbols[expression.value].name;
  if (depth == kMaxPrintedDepth) return "...";

  const auto lhs = [&](Precedence inside) {
    return Print(entry, expression.lhs, inside, depth + 1);
  };
  const auto rhs = [&](Precedence inside) {
    return Print(entry, expression.rhs, inside, depth + 1);
  };
  const auto enclose = [&](Precedence own, const std::string& text) {
    return own < around ? std::format("({})", text) : text;
  };
  switch (expression.kind) {
    case kAdd: {
      const std::string term = rhs(kSum);
      return enclose(kSum,
                     lhs(kSum) + (term.starts_with('-') ? " - " + term.substr(1) : " + " + term));
    }
    case kMul:
      return enclose(kProduct, lhs(kProduct) + "*" + rhs(kAtom));
    case kFloorDiv:
      return std::format("floor({}/{})", lhs(kProduct), rhs(kAtom));
    case kMod:
      return std::format("mod({}, {})", lhs(kSum), rhs(kSum));
    default:
      return std::format("{}({}, {})", expression.kind == kMin ? "min" : "max", lhs(kSum),
                         rhs(kSum));
  }
}

template <typename Ids>
bool EvaluateEach(std::span<const Expression> expressions, const Ids& ids,
                  std::span<const int64_t> symbols, std::span<int64_t> values) {
  bool exact = true;
  for (const size_t id : ids) {
    const Expression& expression = expressions[id];
    if (expression.kind == kConstant) {
      values[id] = expression.value;
    } else if (expression.kind == kSymbol) {
      values[id] = symbols[expression.value];
    } else if (!exact && expression.kind == kFloorDiv && values[expression.lhs] == kSaturated) {
      values[id] = kSaturated;
    } else {
      const Wide value = Apply(expression.kind, values[expression.lhs], values[expression.rhs]);
      const bool fits = static_cast<int64_t>(value) == value;
      values[id] = fits ? static_cast<int64_t>(value) : value > 0 ? kSaturated : -kSaturated;
      exact = exact && fits;
    }
  }
  return exact;
}

}  // namespace

bool Evaluate(std::span<const Expression> expressions, std::span<const int64_t> symbols,
              std::span<int64_t> values) {
  return EvaluateEach(expressions, std::views::iota(size_t{0}, expressions.size()), symbols,
                      values);
}

bool Evaluate(std::span<const Expression> expressions, std::span<const ExpressionId> ids,
              std::span<const int64_t> symbols, std::span<int64_t> values) {
  return EvaluateEach(expressions, ids, symbols, values);
}

std::vector<ExpressionId> Dependents(const EntryPoint& entry, std::span<const SymbolId> symbols) {
  std::vector<ExpressionId> dependents;
  if (symbols.empty()) return dependents;
  std::vector<bool> depends(entry.expressions.size());
  for (ExpressionId id = 0; id < depends.size(); ++id) {
    const Expression& expression = entry.expressions[id];
    if (expression.kind == kConstant) continue;
    depends[id] = expression.kind == kSymbol ? std::ranges::count(symbols, expression.value) > 0
                                             : depends[expression.lhs] || depends[expression.rhs];
    if (depends[id]) dependents.push_back(id);
  }
  return dependents;
}

std::vector<SymbolId> InnerSymbols(const EntryPoint& entry) {
  std::vector<SymbolId> inner;
  for (SymbolId id = 0; id < entry.symbols.size(); ++id) {
    if (entry.symbols[id].inner) inner.push_back(id);
  }
  return inner;
}

std::optional<SymbolId> RankSymbol(const EntryPoint& entry) {
  const auto symbol = std::ranges::find(entry.symbols, true, &Symbol::rank);
  if (symbol == entry.symbols.end()) return std::nullopt;
  return symbol - entry.symbols.begin();
}

std::string ExpressionText(const EntryPoint& entry, ExpressionId id) {
  return Print(entry, id, Precedence::kSum, 0);
}

std::string TypeText(const EntryPoint& entry, ElementType type,
                     std::span<const ExpressionId> shape) {
  const auto size_text = [&](ExpressionId id) { return ExpressionText(entry, id); };
  return std::format("{}[{}]", Name(type), Join(shape, ",", size_text));
}

}  // namespace ingot::manifest
