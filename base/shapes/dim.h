// Integer expressions over named, bounded symbols: the sizes of tensors, and positions in them.
//
// A Dim is a polynomial in canonical form, so expressions that are equal as polynomials compare
// equal. Its variables, the atoms, are symbols and those quotients, remainders, minima and maxima
// that the symbols' bounds cannot decide.

#ifndef INGOT_BASE_SHAPES_DIM_H_
#define INGOT_BASE_SHAPES_DIM_H_

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ingot {

// The upper bound of a dynamic dimension that nothing else bounds.
inline constexpr int64_t kDefaultDimBound = int64_t{1} << 24;

class Dim {
 public:
  struct Atom;
  using AtomRef = std::shared_ptr<const Atom>;
  struct Term {
    int64_t coefficient;
    std::vector<AtomRef> factors;  // Sorted, and never empty.
  };
  // Inclusive. Arithmetic on ranges, like that on coefficients, saturates.
  struct Range {
    int64_t min;
    int64_t max;
  };

  Dim(int64_t value = 0) : offset_(value) {}
  explicit Dim(AtomRef atom);
  // A symbol whose bounds meet is that constant. `typical` is the size to optimise for, if known.
  static Dim Symbol(std::string name, int64_t min = 0, const Dim& max = kDefaultDimBound,
                    int64_t typical = 0);
  // A symbol for a position in [0, extent). Its name gets a "%", to keep it apart from sizes.
  static Dim Position(const std::string& name, const Dim& extent);

  // The expression is offset() plus the sum of terms().
  int64_t offset() const { return offset_; }
  std::span<const Term> terms() const;

  bool is_constant() const { return terms_ == nullptr; }
  int64_t constant() const;
  // Null unless the expression is one atom, or one symbol, and nothing more.
  const Atom* AsAtom() const;
  const Atom* AsSymbol() const;
  Range range() const;

  bool DependsOn(const Dim& symbol) const;
  // Adds the symbols in the expression that `symbols` lacks, in the order in which they appear.
  void CollectSymbols(std::vector<Dim>& symbols) const;
  // What the expression gains when `symbol` gains one, if that is the same for all its values.
  std::optional<Dim> StrideOf(const Dim& symbol) const;

  // Rebuilds the expression with each symbol for which `replacement` has a value replaced by it.
  Dim Substitute(const std::function<std::optional<Dim>(const Atom&)>& replacement) const;
  Dim Substitute(const Dim& symbol, const Dim& value) const;
  // `values` must hold every symbol in the expression.
  int64_t Evaluate(const std::map<std::string, int64_t>& values) const;

  // "2*div(seq + 1, 2) - 1". With bounds, a symbol with other than the default reads "seq<1:512>",
  // or "seq<1:512:128>" if it has a typical size.
  std::string ToString(bool with_bounds = false) const;
  size_t Hash() const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a) { return a * -1; }
  friend Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

  // These compare forms, not values: see IsKnownAtMost for those.
  friend std::strong_ordering operator<=>(const Dim& a, const Dim& b);
  friend bool operator==(const Dim& a, const Dim& b) { return std::is_eq(a <=> b); }

  // Puts any sum of terms in canonical form. Here a term may have no factors.
  static Dim Sum(std::vector<Term> terms, int64_t offset = 0);

 private:
  int64_t offset_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Dim::Atom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kMod, kMin, kMax };

  Kind kind;
  std::string name;  // Of a symbol.
  Dim lhs;           // The operands, or a symbol's bounds.
  Dim rhs;
  Range range;
  int64_t typical =
      0;  // Of a symbol. It guides choices of speed, and never changes a result's meaning.
};

std::strong_ordering Compare(const Dim::AtomRef& a, const Dim::AtomRef& b);

// A divisor that is not constant must not be negative. Division or remainder by zero gives zero.
Dim FloorDiv(const Dim& dividend, const Dim& divisor);
Dim CeilDiv(const Dim& dividend, const Dim& divisor);
Dim Mod(const Dim& dividend, const Dim& divisor);
Dim Min(const Dim& a, const Dim& b);
Dim Max(const Dim& a, const Dim& b);
Dim Apply(Dim::Atom::Kind kind, const Dim& lhs, const Dim& rhs);

// Whether the symbols' bounds prove a <= b. False means only that no proof was found.
bool IsKnownAtMost(const Dim& a, const Dim& b);

// The same value, with remainders written as quotients if that lets them cancel:
// 8*div(i, 8) + mod(i, 8) gives i.
Dim CancelRemainders(const Dim& dim);

}  // namespace ingot

#endif  // INGOT_BASE_SHAPES_DIM_H_
