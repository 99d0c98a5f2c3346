// What the bounds of symbols decide: comparisons, and with them division, minima and maxima.

#include <algorithm>
#include <array>
#include <iterator>
#include <numeric>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/shapes/dim.h"

namespace ingot {
namespace {

using Kind = Dim::Atom::Kind;

// A step of a proof may multiply the number of terms, so the number of steps alone bounds nothing.
constexpr size_t kMostTermsInProof = 24;
constexpr size_t kMostRemembered = 1 << 14;

int64_t DivideDown(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

Dim Undecided(Kind kind, const Dim& lhs, const Dim& rhs, Dim::Range range) {
  if (range.min == range.max) return range.min;
  return Dim(std::make_shared<const Dim::Atom>(Dim::Atom{kind, "", lhs, rhs, range}));
}

// The value of an expression where each symbol is as near to `wanted` as its bounds allow. Nothing
// if they allow none, or if the value is out of range.
std::optional<int64_t> ValueNear(const Dim& dim, int64_t wanted);

std::optional<int64_t> ValueNear(const Dim::Atom& atom, int64_t wanted) {
  const std::optional<int64_t> a = ValueNear(atom.lhs, wanted);
  const std::optional<int64_t> b = ValueNear(atom.rhs, wanted);
  if (!a || !b) return std::nullopt;
  if (atom.kind == Kind::kMin) return std::min(*a, *b);
  if (atom.kind == Kind::kMax) return std::max(*a, *b);
  if (atom.kind == Kind::kSymbol) {
    // A position goes to its end whenever the sizes are not at their least.
    const int64_t value = wanted > 0 && !atom.rhs.is_constant() ? *b : wanted;
    return *a <= *b ? std::optional(std::clamp(value, *a, *b)) : std::nullopt;
  }
  if (*b <= 0) return std::nullopt;
  return atom.kind == Kind::kMod ? (*a % *b + *b) % *b : DivideDown(*a, *b);
}

std::optional<int64_t> ValueNear(const Dim& dim, int64_t wanted) {
  int64_t sum = dim.offset();
  for (const Dim::Term& term : dim.terms()) {
    int64_t product = term.coefficient;
    for (const Dim::AtomRef& factor : term.factors) {
      const std::optional<int64_t> value = ValueNear(*factor, wanted);
      if (!value || __builtin_mul_overflow(product, *value, &product)) return std::nullopt;
    }
    if (__builtin_add_overflow(sum, product, &sum)) return std::nullopt;
  }
  return sum;
}

// Most questions have the answer no, and a counterexample is far quicker than a search that fails.
bool IsSometimesNegative(const Dim& dim) {
  return std::ranges::any_of(std::array{1000, 0, 3}, [&](int64_t wanted) {
    return ValueNear(dim, wanted).value_or(0) < 0;
  });
}

// Proves dim >= 0 by replacing one atom at a time with a bound on its unfavourable side.
bool IsKnownNonNegative(const Dim& dim, int& budget) {
  const Dim::Range range = dim.range();
  if (range.min >= 0) return true;
  if (range.max < 0 || --budget < 0 || dim.terms().size() > kMostTermsInProof) return false;
  if (IsSometimesNegative(dim)) return false;

  for (const Dim::Term& term : dim.terms()) {
    for (size_t i = 0; i < term.factors.size(); ++i) {
      const Dim::Atom& atom = *term.factors[i];
      Dim::Term others = term;
      others.factors.erase(others.factors.begin() + static_cast<ptrdiff_t>(i));
      const Dim weight = Dim::Sum({others});
      const bool rises = weight.range().min >= 0;
      if (!rises && weight.range().max > 0) continue;

      const Dim rest = dim - Dim::Sum({term});
      const auto holds_at = [&](const Dim& bound) {
        return IsKnownNonNegative(rest + weight * bound, budget);
      };
      switch (atom.kind) {
        case Kind::kSymbol:
          if (!rises && !atom.rhs.is_constant()) return holds_at(atom.rhs);
          break;
        case Kind::kMod:
          if (!rises) return holds_at(atom.rhs - 1);
          break;
        case Kind::kFloorDiv: {
          // With both sides times the divisor, the dividend bounds the quotient.
          const Dim bound = rises ? atom.lhs - atom.rhs + 1 : atom.lhs;
          if (IsKnownNonNegative((rest + 1) * atom.rhs + weight * bound - 1, budget)) return true;
          break;
        }
        case Kind::kMin:
        case Kind::kMax:
          return rises == (atom.kind == Kind::kMin) ? holds_at(atom.lhs) && holds_at(atom.rhs)
                                                    : holds_at(atom.lhs) || holds_at(atom.rhs);
      }
    }
  }
  return false;
}

bool IsKnownBelow(const Dim& dim, const Dim& limit) {
  return IsKnownAtMost(0, dim) && IsKnownAtMost(dim, limit - 1);
}

struct Division {
  Dim quotient;
  Dim remainder;
};

// Long division of polynomials. The remainder may well be larger than the divisor.
Division Divide(const Dim& dividend, const Dim& divisor) {
  const Dim::Term lead =
      divisor.is_constant() ? Dim::Term{divisor.offset(), {}} : divisor.terms()[0];
  const auto before = [](const auto& a, const auto& b) { return std::is_lt(Compare(a, b)); };
  Division result{0, dividend};
  if (divisor.is_constant()) {
    result.quotient = DivideDown(dividend.offset(), divisor.offset());
    result.remainder = dividend - result.quotient * divisor;
  }
  for (size_t i = 0; i < result.remainder.terms().size();) {
    const Dim::Term term = result.remainder.terms()[i];
    if (term.coefficient % lead.coefficient != 0 ||
        !std::ranges::includes(term.factors, lead.factors, before)) {
      ++i;
      continue;
    }
    Dim::Term part{term.coefficient / lead.coefficient, {}};
    std::ranges::set_difference(term.factors, lead.factors, std::back_inserter(part.factors),
                                before);
    result.quotient = result.quotient + Dim::Sum({part});
    result.remainder = result.remainder - Dim::Sum({part}) * divisor;
  }
  return result;
}

// dividend = factor * parts.quotient + parts.remainder, where the factor also divides the divisor
// and the remainder is below it, and so too small to change the quotient by the divisor.
struct SharedFactor {
  int64_t factor;
  Division parts;
};

std::optional<SharedFactor> FindSharedFactor(const Dim& dividend, const Dim& divisor) {
  int64_t content = divisor.offset();
  for (const Dim::Term& term : divisor.terms()) content = std::gcd(content, term.coefficient);
  std::set<int64_t, std::greater<>> factors;
  for (const Dim::Term& term : dividend.terms()) {
    factors.insert(std::gcd(content, term.coefficient));
  }
  for (const int64_t factor : factors) {
    if (factor == 1) break;
    const Division parts = Divide(dividend, factor);
    if (IsKnownBelow(parts.remainder, factor)) return SharedFactor{factor, parts};
  }
  return std::nullopt;
}

Dim ExpandRemainders(const Dim& dim) {
  Dim sum = dim.offset();
  for (const Dim::Term& term : dim.terms()) {
    Dim product = term.coefficient;
    for (const Dim::AtomRef& factor : term.factors) {
      if (factor->kind == Kind::kMod || factor->kind == Kind::kFloorDiv) {
        const Dim dividend = ExpandRemainders(factor->lhs);
        const Dim quotient = FloorDiv(dividend, factor->rhs);
        product =
            product * (factor->kind == Kind::kMod ? dividend - quotient * factor->rhs : quotient);
      } else {
        product = product * Dim(factor);
      }
    }
    sum = sum + product;
  }
  return sum;
}

int CountDivisions(const Dim& dim) {
  int count = 0;
  for (const Dim::Term& term : dim.terms()) {
    for (const Dim::AtomRef& factor : term.factors) {
      if (factor->kind == Kind::kMod || factor->kind == Kind::kFloorDiv) {
        count += 1 + CountDivisions(factor->lhs);
      }
    }
  }
  return count;
}

Dim SimplestQuotient(const Dim& dividend, const Dim& divisor) {
  if (divisor == 0) return 0;
  if (divisor.is_constant() && divisor.constant() < 0) return FloorDiv(-dividend, -divisor);
  const auto [quotient, rest] = Divide(dividend, divisor);
  if (rest == 0 || IsKnownBelow(rest, divisor)) return quotient;
  if (const auto shared = FindSharedFactor(rest, divisor)) {
    return quotient + FloorDiv(shared->parts.quotient, Divide(divisor, shared->factor).quotient);
  }
  const Dim variable = rest - rest.offset();
  if (const Dim::Atom* inner = variable.AsAtom(); inner && inner->kind == Kind::kFloorDiv) {
    return quotient + FloorDiv(inner->lhs + inner->rhs * rest.offset(), inner->rhs * divisor);
  }
  const auto [min, max] = rest.range();
  const int64_t least = std::max<int64_t>(divisor.range().min, 1);
  Dim::Range range{DivideDown(min, least), DivideDown(max, least)};
  if (!divisor.is_constant()) {
    range = {std::min<int64_t>(range.min, 0), std::max<int64_t>(range.max, 0)};
  }
  return quotient + Undecided(Kind::kFloorDiv, rest, divisor, range);
}

Dim SimplestRemainder(const Dim& dividend, const Dim& divisor) {
  if (divisor == 0) return 0;
  if (divisor.is_constant() && divisor.constant() < 0) return -Mod(-dividend, -divisor);
  Dim rest = Divide(dividend, divisor).remainder;
  if (rest == 0 || IsKnownBelow(rest, divisor)) return rest;
  if (const auto shared = FindSharedFactor(rest, divisor)) {
    return Mod(shared->parts.quotient, Divide(divisor, shared->factor).quotient) * shared->factor +
           shared->parts.remainder;
  }
  if (const Dim::Atom* inner = rest.AsAtom();
      inner && inner->kind == Kind::kMod && Divide(inner->rhs, divisor).remainder == 0) {
    return Mod(inner->lhs, divisor);
  }
  return Undecided(Kind::kMod, rest, divisor, {0, std::max<int64_t>(divisor.range().max - 1, 0)});
}

bool IsProvenAtMost(const Dim& a, const Dim& b) {
  int budget = 64;
  return IsKnownNonNegative(b - a, budget);
}

// An emitter asks the same few questions for each vector that it unrolls, and a proof takes long.
template <auto kFunction>
auto Remembered(const Dim& a, const Dim& b) {
  using Question = std::pair<Dim, Dim>;
  using Hasher = decltype([](const Question& q) { return q.first.Hash() * 31 + q.second.Hash(); });
  thread_local std::unordered_map<Question, decltype(kFunction(a, b)), Hasher> answers;
  if (a.is_constant() && b.is_constant()) return kFunction(a, b);
  if (const auto known = answers.find({a, b}); known != answers.end()) return known->second;
  const auto answer = kFunction(a, b);
  if (answers.size() >= kMostRemembered) answers.clear();
  return answers[{a, b}] = answer;
}

}  // namespace

bool IsKnownAtMost(const Dim& a, const Dim& b) {
  if (a.range().max <= b.range().min && (a.is_constant() || b.is_constant())) return true;
  if (a.range().min > b.range().max) return false;
  return Remembered<IsProvenAtMost>(a, b);
}

Dim FloorDiv(const Dim& dividend, const Dim& divisor) {
  return Remembered<SimplestQuotient>(dividend, divisor);
}

Dim Mod(const Dim& dividend, const Dim& divisor) {
  return Remembered<SimplestRemainder>(dividend, divisor);
}

Dim CeilDiv(const Dim& dividend, const Dim& divisor) {
  return FloorDiv(dividend + divisor - 1, divisor);
}

Dim Min(const Dim& a, const Dim& b) {
  if (IsKnownAtMost(a, b)) return a;
  if (IsKnownAtMost(b, a)) return b;
  return Undecided(
      Kind::kMin, std::max(a, b), std::min(a, b),
      {std::min(a.range().min, b.range().min), std::min(a.range().max, b.range().max)});
}

Dim Max(const Dim& a, const Dim& b) {
  if (IsKnownAtMost(b, a)) return a;
  if (IsKnownAtMost(a, b)) return b;
  return Undecided(
      Kind::kMax, std::max(a, b), std::min(a, b),
      {std::max(a.range().min, b.range().min), std::max(a.range().max, b.range().max)});
}

Dim Apply(Kind kind, const Dim& lhs, const Dim& rhs) {
  if (kind == Kind::kFloorDiv) return FloorDiv(lhs, rhs);
  if (kind == Kind::kMod) return Mod(lhs, rhs);
  return kind == Kind::kMin ? Min(lhs, rhs) : Max(lhs, rhs);
}

Dim CancelRemainders(const Dim& dim) {
  const int divisions = CountDivisions(dim);
  if (divisions < 2) return dim;
  const Dim expanded = ExpandRemainders(dim);
  return CountDivisions(expanded) < divisions ? expanded : dim;
}

}  // namespace ingot
