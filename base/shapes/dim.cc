// The polynomial arithmetic of Dim. What depends on bounds is in dim_bounds.cc.

#include "base/shapes/dim.h"

#include <algorithm>
#include <cassert>
#include <cctype>
#include <format>
#include <iterator>
#include <limits>
#include <utility>

namespace ingot {
namespace {

using Kind = Dim::Atom::Kind;
using Factors = std::vector<Dim::AtomRef>;

int64_t Saturate(__int128 value) {
  using Limits = std::numeric_limits<int64_t>;
  return static_cast<int64_t>(std::clamp<__int128>(value, Limits::min(), Limits::max()));
}
int64_t Add(int64_t a, int64_t b) { return Saturate(static_cast<__int128>(a) + b); }
int64_t Multiply(int64_t a, int64_t b) { return Saturate(static_cast<__int128>(a) * b); }

Dim::Range Multiply(Dim::Range a, Dim::Range b) {
  const auto [min, max] = std::minmax({Multiply(a.min, b.min), Multiply(a.min, b.max),
                                       Multiply(a.max, b.min), Multiply(a.max, b.max)});
  return {min, max};
}

// Higher degrees come first, so that the first term is the one by which long division goes.
std::strong_ordering CompareFactors(const Factors& a, const Factors& b) {
  if (a.size() != b.size()) return b.size() <=> a.size();
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), Compare);
}

bool Precedes(const Dim::Term& a, const Dim::Term& b) {
  return std::is_lt(CompareFactors(a.factors, b.factors));
}

bool Mentions(const Dim::Atom& atom, const Dim& symbol) {
  if (atom.kind != Kind::kSymbol) return atom.lhs.DependsOn(symbol) || atom.rhs.DependsOn(symbol);
  return symbol.AsSymbol() != nullptr && atom.name == symbol.AsSymbol()->name;
}

// Quotes a name that is not an identifier, in the manner of MLIR's strings.
std::string SymbolText(const std::string& name) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (!name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
      std::ranges::all_of(name, is_word)) {
    return name;
  }
  std::string text = "\"";
  for (const unsigned char c : name) {
    const bool plain = std::isprint(c) != 0 && c != '"' && c != '\\';
    text += plain ? std::string(1, static_cast<char>(c)) : std::format("\\{:02X}", c);
  }
  return text + '"';
}

std::string AtomText(const Dim::Atom& atom, bool with_bounds) {
  const std::string lhs = atom.lhs.ToString(with_bounds);
  const std::string rhs = atom.rhs.ToString(with_bounds);
  switch (atom.kind) {
    case Kind::kSymbol:
      if (with_bounds && atom.typical != 0) {
        return std::format("{}<{}:{}:{}>", SymbolText(atom.name), lhs, rhs, atom.typical);
      }
      if (!with_bounds || (atom.lhs == 0 && atom.rhs == kDefaultDimBound)) {
        return SymbolText(atom.name);
      }
      return std::format("{}<{}:{}>", SymbolText(atom.name), lhs, rhs);
    case Kind::kFloorDiv:
      return std::format("div({}, {})", lhs, rhs);
    case Kind::kMod:
      return std::format("mod({}, {})", lhs, rhs);
    case Kind::kMin:
      return std::format("min({}, {})", lhs, rhs);
    case Kind::kMax:
      return std::format("max({}, {})", lhs, rhs);
  }
  return {};
}

}  // namespace

Dim::Dim(AtomRef atom)
    : offset_(0),
      terms_(std::make_shared<const std::vector<Term>>(1, Term{1, {std::move(atom)}})) {}

Dim Dim::Symbol(std::string name, int64_t min, const Dim& max, int64_t typical) {
  if (max.range().max <= min) return min;
  return Dim(std::make_shared<const Atom>(
      Atom{Kind::kSymbol, std::move(name), min, max, {min, max.range().max}, typical}));
}

Dim Dim::Position(const std::string& name, const Dim& extent) {
  return Symbol("%" + name, 0, extent - 1);
}

Dim Dim::Sum(std::vector<Term> terms, int64_t offset) {
  if (!std::ranges::is_sorted(terms, Precedes)) std::ranges::sort(terms, Precedes);
  std::vector<Term> merged;
  merged.reserve(terms.size());
  for (Term& term : terms) {
    if (term.factors.empty()) {
      offset = Add(offset, term.coefficient);
    } else if (!merged.empty() && std::is_eq(CompareFactors(merged.back().factors, term.factors))) {
      merged.back().coefficient = Add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  Dim sum(offset);
  if (!merged.empty()) sum.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return sum;
}

std::span<const Dim::Term> Dim::terms() const {
  return is_constant() ? std::span<const Term>() : *terms_;
}

int64_t Dim::constant() const {
  assert(is_constant());
  return offset_;
}

const Dim::Atom* Dim::AsAtom() const {
  if (offset_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

const Dim::Atom* Dim::AsSymbol() const {
  const Atom* atom = AsAtom();
  return atom != nullptr && atom->kind == Kind::kSymbol ? atom : nullptr;
}

Dim::Range Dim::range() const {
  __int128 min = offset_;
  __int128 max = offset_;
  for (const Term& term : terms()) {
    Range product{term.coefficient, term.coefficient};
    for (const AtomRef& factor : term.factors) product = Multiply(product, factor->range);
    // A product that saturated stands for any larger one, which no other term may cancel.
    constexpr __int128 kUnbounded = __int128{1} << 100;
    min += product.min == std::numeric_limits<int64_t>::min() ? -kUnbounded : product.min;
    max += product.max == std::numeric_limits<int64_t>::max() ? kUnbounded : product.max;
  }
  return {Saturate(min), Saturate(max)};
}

bool Dim::DependsOn(const Dim& symbol) const {
  return std::ranges::any_of(terms(), [&](const Term& term) {
    return std::ranges::any_of(term.factors,
                               [&](const AtomRef& f) { return Mentions(*f, symbol); });
  });
}

void Dim::CollectSymbols(std::vector<Dim>& symbols) const {
  for (const Term& term : terms()) {
    for (const AtomRef& factor : term.factors) {
      if (factor->kind != Kind::kSymbol) {
        factor->lhs.CollectSymbols(symbols);
        factor->rhs.CollectSymbols(symbols);
      } else if (std::ranges::find(symbols, Dim(factor)) == symbols.end()) {
        symbols.emplace_back(factor);
      }
    }
  }
}

std::optional<Dim> Dim::StrideOf(const Dim& symbol) const {
  std::vector<Term> stride;
  for (Term term : terms()) {
    const auto mentions = [&](const AtomRef& factor) { return Mentions(*factor, symbol); };
    const auto found = std::ranges::find_if(term.factors, mentions);
    if (found == term.factors.end()) continue;
    if ((*found)->kind != Kind::kSymbol || std::erase_if(term.factors, mentions) > 1) {
      return std::nullopt;
    }
    stride.push_back(std::move(term));
  }
  return Sum(std::move(stride));
}

Dim Dim::Substitute(const std::function<std::optional<Dim>(const Atom&)>& replacement) const {
  // Nothing where the atom stays as it is.
  const auto substitute = [&](const Atom& atom) -> std::optional<Dim> {
    if (atom.kind == Kind::kSymbol) return replacement(atom);
    const Dim lhs = atom.lhs.Substitute(replacement);
    const Dim rhs = atom.rhs.Substitute(replacement);
    if (lhs == atom.lhs && rhs == atom.rhs) return std::nullopt;
    return Apply(atom.kind, lhs, rhs);
  };
  if (is_constant()) return *this;
  std::vector<Term> sum;
  for (const Term& term : terms()) {
    Term kept{term.coefficient, {}};
    Dim changed = 1;
    for (const AtomRef& factor : term.factors) {
      if (const std::optional<Dim> other = substitute(*factor)) {
        changed = changed * *other;
      } else {
        kept.factors.push_back(factor);
      }
    }
    if (changed == 1) {
      sum.push_back(std::move(kept));
      continue;
    }
    const Dim product = Sum({std::move(kept)}) * changed;
    std::ranges::copy(product.terms(), std::back_inserter(sum));
    sum.push_back({product.offset_, {}});
  }
  return Sum(std::move(sum), offset_);
}

Dim Dim::Substitute(const Dim& symbol, const Dim& value) const {
  if (!DependsOn(symbol)) return *this;
  return Substitute([&](const Atom& atom) {
    return Mentions(atom, symbol) ? std::optional(value) : std::nullopt;
  });
}

int64_t Dim::Evaluate(const std::map<std::string, int64_t>& values) const {
  return Substitute([&](const Atom& symbol) { return Dim(values.at(symbol.name)); }).constant();
}

std::string Dim::ToString(bool with_bounds) const {
  std::string text;
  const auto append = [&](int64_t coefficient, const Factors& factors) {
    std::string product = std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
    if (product == "1" && !factors.empty()) product.clear();
    for (const AtomRef& factor : factors) {
      product += (product.empty() ? "" : "*") + AtomText(*factor, with_bounds);
    }
    if (coefficient < 0) {
      text += text.empty() ? "-" : " - ";
    } else if (!text.empty()) {
      text += " + ";
    }
    text += product;
  };
  for (const Term& term : terms()) append(term.coefficient, term.factors);
  if (offset_ != 0 || is_constant()) append(offset_, {});
  return text;
}

size_t Dim::Hash() const {
  size_t hash = offset_;
  const auto mix = [&](size_t value) { hash = hash * 1000003 + value; };
  for (const Term& term : terms()) {
    mix(term.coefficient);
    for (const AtomRef& factor : term.factors) {
      mix(std::hash<std::string>()(factor->name));
      mix(factor->lhs.Hash());
      mix(factor->rhs.Hash());
    }
  }
  return hash;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() || b.is_constant()) {
    Dim sum = a.is_constant() ? b : a;
    sum.offset_ = Add(a.offset_, b.offset_);
    return sum;
  }
  std::vector<Dim::Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  std::ranges::merge(a.terms(), b.terms(), std::back_inserter(terms), Precedes);
  return Dim::Sum(std::move(terms), Add(a.offset_, b.offset_));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  std::vector<Dim::Term> terms;
  terms.reserve((a.terms().size() + 1) * (b.terms().size() + 1));
  for (const Dim::Term& x : a.terms()) {
    if (b.offset_ != 0) terms.push_back({Multiply(x.coefficient, b.offset_), x.factors});
    for (const Dim::Term& y : b.terms()) {
      Factors factors;
      std::ranges::merge(x.factors, y.factors, std::back_inserter(factors),
                         [](const auto& p, const auto& q) { return std::is_lt(Compare(p, q)); });
      terms.push_back({Multiply(x.coefficient, y.coefficient), std::move(factors)});
    }
  }
  for (const Dim::Term& y : b.terms()) {
    if (a.offset_ != 0) terms.push_back({Multiply(y.coefficient, a.offset_), y.factors});
  }
  return Dim::Sum(std::move(terms), Multiply(a.offset_, b.offset_));
}

std::strong_ordering operator<=>(const Dim& a, const Dim& b) {
  if (a.offset_ != b.offset_ || a.terms_ == b.terms_) return a.offset_ <=> b.offset_;
  return std::lexicographical_compare_three_way(
      a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(),
      [](const Dim::Term& x, const Dim::Term& y) {
        return x.coefficient != y.coefficient ? x.coefficient <=> y.coefficient
                                              : CompareFactors(x.factors, y.factors);
      });
}

std::strong_ordering Compare(const Dim::AtomRef& a, const Dim::AtomRef& b) {
  if (a == b) return std::strong_ordering::equal;
  return std::tie(a->kind, a->name, a->lhs, a->rhs, a->typical) <=>
         std::tie(b->kind, b->name, b->lhs, b->rhs, b->typical);
}

}  // namespace ingot
