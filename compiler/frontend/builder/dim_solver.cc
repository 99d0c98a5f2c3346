#include "compiler/frontend/builder/dim_solver.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "compiler/frontend/builder/rejection.h"

namespace ingot::frontend {
namespace {

// The default bound is a convention and no fact about the model, so nothing may be deduced from it.
Dim::Range WithoutDefaultBound(Dim::Range bounds) {
  if (bounds.max == kDefaultDimBound) bounds.max *= kDefaultDimBound;
  return bounds;
}

std::vector<Dim> SymbolsIn(const Dim& dim) {
  std::vector<Dim> symbols;
  dim.CollectSymbols(symbols);
  return symbols;
}

// The greatest common divisor of the coefficients, or 0 for a constant.
int64_t Content(const Dim& dim) {
  int64_t content = 0;
  for (const Dim::Term& term : dim.terms()) content = std::gcd(content, term.coefficient);
  return content;
}

bool IsKnownNonZero(const Dim& dim) {
  return IsKnownAtMost(1, dim) || IsKnownAtMost(dim, -1) ||
         (Content(dim) > 1 && dim.offset() % Content(dim) != 0);
}

// The largest count up to `limit` for which `holds`, which is true of 0, is found to be true.
int64_t Bisect(int64_t limit, const std::function<bool(int64_t)>& holds) {
  if (limit == 0 || !holds(1)) return 0;
  int64_t proven = 1;
  while (proven < limit) {
    const int64_t middle = std::midpoint(limit, proven);
    if (holds(middle)) {
      proven = middle;
    } else {
      limit = middle - 1;
    }
  }
  return proven;
}

}  // namespace

int64_t CountAtoms(const Dim& dim) {
  int64_t count = 0;
  for (const Dim::Term& term : dim.terms()) {
    for (const Dim::AtomRef& atom : term.factors) {
      count += 1 + CountAtoms(atom->lhs) + CountAtoms(atom->rhs);
    }
  }
  return count;
}

bool IsKnownAtMostUnlessEmpty(const Dim& a, const Dim& b) {
  return IsKnownAtMost(0, (b - a).Substitute([](const Dim::Atom& symbol) {
    const auto [min, max] = symbol.range;
    return Dim::Symbol(symbol.name, min == 0 ? 1 : min, max);
  }));
}

void DimSolver::Declare(const std::string& name, Dim::Range bounds) {
  symbols_.emplace(name, Symbol{symbols_.size(), bounds});
}

void DimSolver::DeclareInner(const std::string& name, Dim::Range bounds) {
  Declare(name, bounds);
  Symbol& symbol = symbols_.at(name);
  symbol.time = ++shared_->clock;
  symbol.is_inner = true;
  symbol.bounds.max = std::max(std::min(symbol.bounds.max, bounds.max), symbol.bounds.min);
  // Its solution may rest on a size that this pass has no need to read.
  const auto is_gone = [&](const Dim& other) {
    return SymbolOf(other).time != 0 && SymbolOf(other).time < shared_->pass_start;
  };
  if (symbol.value && std::ranges::any_of(SymbolsIn(Refresh(*symbol.value)), is_gone)) {
    symbol.value.reset();
  }
}

Dim DimSolver::DeclareChanging(const std::string& name, Dim::Range bounds) {
  DeclareInner(name, bounds);
  symbols_.at(name).changes = true;
  return ValueOf(name);
}

bool DimSolver::Knows(const Dim& dim) const {
  return std::ranges::all_of(SymbolsIn(dim), [&](const Dim& symbol) {
    return symbols_.contains(symbol.AsSymbol()->name);
  });
}

bool DimSolver::IsInner(const Dim& dim) const {
  return std::ranges::any_of(SymbolsIn(dim), [&](const Dim& s) { return SymbolOf(s).is_inner; });
}

bool DimSolver::Changes(const Dim& dim) const {
  return std::ranges::any_of(SymbolsIn(dim), [&](const Dim& s) { return SymbolOf(s).changes; });
}

DimSolver& DimSolver::Nested(const std::string& name) {
  std::unique_ptr<DimSolver>& nested = nested_[name];
  if (nested == nullptr || nested->outer_version_ != version_) {
    nested = std::make_unique<DimSolver>();
    nested->shared_ = shared_;
    nested->outer_version_ = version_;
  }
  // A body sees each of these with one value, which it has from its start.
  for (const auto& [outer_name, symbol] : symbols_) {
    nested->symbols_.emplace(outer_name,
                             Symbol{symbol.order, symbol.bounds, symbol.value, 0, symbol.is_inner});
  }
  return *nested;
}

std::vector<std::pair<Dim, Dim>> DimSolver::LearnedBeyond(const DimSolver& outer) const {
  std::vector<std::pair<Dim, Dim>> equal;
  for (const auto& [name, before] : outer.symbols_) {
    if (before.value) continue;
    const Symbol& now = symbols_.at(name);
    const Dim size = outer.ValueOf(name);
    if (now.value) equal.emplace_back(size, outer.Refresh(*now.value));
    const Dim bounded = Min(Max(size, now.bounds.min), now.bounds.max);
    if (bounded != size) equal.emplace_back(size, bounded);
  }
  return equal;
}

bool DimSolver::Guess() {
  shared_->has_guessed = true;
  return shared_->guess;
}

bool DimSolver::RetractGuess() {
  return shared_->has_guessed && std::exchange(shared_->guess, false);
}

void DimSolver::Mark(const std::string& finding) {
  if (shared_->marks.insert(finding).second) Discover();
}

void DimSolver::Discover() {
  ++version_;
  ++shared_->discoveries;
}

Dim DimSolver::ValueOf(const std::string& name) const {
  const Symbol& symbol = symbols_.at(name);
  return symbol.value ? Refresh(*symbol.value)
                      : Dim::Symbol(name, symbol.bounds.min, symbol.bounds.max);
}

Dim DimSolver::Refresh(const Dim& dim) const {
  return dim.Substitute([&](const Dim::Atom& symbol) { return ValueOf(symbol.name); });
}

bool DimSolver::AssumeEqual(const Dim& a, const Dim& b, const std::string& node) {
  const Dim left = Refresh(a);
  const Dim right = Refresh(b);
  if (shared_->learning && left != right && !IsKnownNonZero(left - right) &&
      !SolveForSymbol(left - right, node)) {
    NarrowBounds(Refresh(a - b), node);
    NarrowBounds(Refresh(b - a), node);
  }
  const Dim difference = Refresh(a - b);
  if (IsKnownNonZero(difference)) {
    Reject("the sizes {} and {} must be equal", left.ToString(true), right.ToString(true));
  }
  return IsKnownAtMost(0, difference) && IsKnownAtMost(difference, 0);
}

bool DimSolver::AssumeAtMost(const Dim& a, const Dim& b, const std::string& node) {
  const Dim left = Refresh(a);
  const Dim right = Refresh(b);
  if (shared_->learning && !IsKnownAtMost(right + 1, left)) NarrowBounds(right - left, node);
  const Dim margin = Refresh(b - a);
  if (IsKnownAtMost(margin, -1)) {
    Reject("the size {} must be at most {}", left.ToString(true), right.ToString(true));
  }
  return IsKnownAtMost(0, margin);
}

// Only a solution that cannot be negative will do: total = past + seq, not past = total - seq.
bool DimSolver::SolveForSymbol(const Dim& zero, const std::string& node) {
  const Dim reduced = FloorDiv(zero, Content(zero));
  Symbol* chosen = nullptr;
  Dim solution;
  for (const Dim& candidate : SymbolsIn(reduced)) {
    const std::optional<Dim> stride = reduced.StrideOf(candidate);
    if (!stride || (*stride != 1 && *stride != -1)) continue;
    const Dim value = candidate - reduced * *stride;
    Symbol& symbol = symbols_.at(candidate.AsSymbol()->name);
    const auto is_later = [&](const Dim& other) { return SymbolOf(other).time > symbol.time; };
    if (symbol.changes || std::ranges::any_of(SymbolsIn(value), is_later)) continue;
    if (IsKnownAtMost(0, value) && (chosen == nullptr || symbol.order > chosen->order)) {
      chosen = &symbol;
      solution = value;
    }
  }
  if (chosen == nullptr) return false;
  chosen->value = solution;
  chosen->demand.equal = node;
  Discover();
  return true;
}

// Cuts from either end of each symbol's range the values that would make the expression negative.
void DimSolver::NarrowBounds(const Dim& non_negative, const std::string& node) {
  if (IsKnownAtMost(0, non_negative)) return;
  for (const Dim& symbol : SymbolsIn(non_negative)) {
    if (SymbolOf(symbol).changes) continue;
    const std::string& name = symbol.AsSymbol()->name;
    Dim::Range& bounds = symbols_.at(name).bounds;
    const Dim::Range wide = WithoutDefaultBound(bounds);
    const int64_t min =
        wide.min + Bisect(bounds.max - bounds.min, [&](int64_t count) {
          return IsNegativeWithin(non_negative, name, {wide.min, wide.min + count - 1});
        });
    const int64_t max =
        wide.max - Bisect(wide.max - min, [&](int64_t count) {
          return IsNegativeWithin(non_negative, name, {wide.max - count + 1, wide.max});
        });
    if (min > bounds.min) symbols_.at(name).demand.least = node;
    if (max < bounds.max) symbols_.at(name).demand.most = node;
    if (min > bounds.min || max < bounds.max) Discover();
    bounds = {min, std::min(max, bounds.max)};
  }
}

bool DimSolver::IsNegativeWithin(const Dim& dim, const std::string& name, Dim::Range bounds) const {
  const Dim within = dim.Substitute([&](const Dim::Atom& symbol) {
    const auto [min, max] =
        symbol.name == name ? bounds : WithoutDefaultBound(BoundsOf(symbol.name));
    return Dim::Symbol(symbol.name, min, max);
  });
  return IsKnownAtMost(within, -1);
}

}  // namespace ingot::frontend
