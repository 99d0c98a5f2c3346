#include "compiler/driver/manifest/expression_table.h"

#include <algorithm>

#include "ops/model.h"

namespace ingot {

ExpressionTable::Id ExpressionTable::Of(const Dim& dim) {
  Id sum = Intern({Kind::kConstant, dim.offset()});
  for (const Dim::Term& term : dim.terms()) {
    Id product = Of(term.coefficient);
    for (const Dim::AtomRef& factor : term.factors) {
      product = Binary(Kind::kMul, product, Of(*factor));
    }
    sum = Sum(sum, product);
  }
  return sum;
}

manifest::SymbolId ExpressionTable::DeclareInner(const Dim& symbol) {
  const manifest::SymbolId position = PositionOf(*symbol.AsSymbol());
  entry_.symbols[position].inner = true;
  return position;
}

bool ExpressionTable::IsInner(const Dim& dim) {
  std::vector<Dim> symbols;
  dim.CollectSymbols(symbols);
  return std::ranges::any_of(symbols, [&](const Dim& symbol) {
    const manifest::SymbolId position = PositionOf(*symbol.AsSymbol());
    return entry_.symbols[position].inner;
  });
}

manifest::SymbolId ExpressionTable::PositionOf(const Dim::Atom& symbol) {
  const auto [known, is_new] = positions_.try_emplace(symbol.name, entry_.symbols.size());
  if (is_new) {
    entry_.symbols.push_back(
        {symbol.name, symbol.range.min, symbol.range.max, false, symbol.name == kRankSymbol});
  }
  return known->second;
}

ExpressionTable::Id ExpressionTable::Of(const Dim::Atom& atom) {
  using AtomKind = Dim::Atom::Kind;
  if (atom.kind == AtomKind::kSymbol) {
    if (!derived_.contains(atom.name)) return Intern({Kind::kSymbol, PositionOf(atom)});
    if (!written_out_.contains(atom.name)) written_out_[atom.name] = Of(derived_.at(atom.name));
    return written_out_.at(atom.name);
  }
  const Id lhs = Of(atom.lhs);
  const Id rhs = Of(atom.rhs);
  if (atom.kind == AtomKind::kFloorDiv) return Binary(Kind::kFloorDiv, lhs, rhs);
  if (atom.kind == AtomKind::kMod) return Binary(Kind::kMod, lhs, rhs);
  return Binary(atom.kind == AtomKind::kMin ? Kind::kMin : Kind::kMax, lhs, rhs);
}

ExpressionTable::Id ExpressionTable::Binary(Kind kind, Id lhs, Id rhs) {
  const manifest::Expression a = entry_.expressions[lhs];
  const manifest::Expression b = entry_.expressions[rhs];
  if (a.kind == Kind::kConstant) {
    if ((kind == Kind::kAdd && a.value == 0) || (kind == Kind::kMul && a.value == 1)) return rhs;
    if (kind == Kind::kAdd && b.kind == Kind::kConstant) return Of(Dim(a.value) + b.value);
    if (kind == Kind::kMax && b.kind == Kind::kConstant) return a.value < b.value ? rhs : lhs;
  }
  return Intern({.kind = kind, .lhs = lhs, .rhs = rhs});
}

ExpressionTable::Id ExpressionTable::Intern(const manifest::Expression& expression) {
  const auto [entry, is_new] =
      known_.try_emplace({expression.kind, expression.value, expression.lhs, expression.rhs},
                         entry_.expressions.size());
  if (is_new) entry_.expressions.push_back(expression);
  return entry->second;
}

}  // namespace ingot
