#include "compiler/passes/sharding/layout.h"

#include <algorithm>
#include <bit>

namespace ingot::sharding {

std::vector<DigitId> DigitsIn(DigitSet digits) {
  std::vector<DigitId> list;
  for (; digits != 0; digits &= digits - 1) list.push_back(std::countr_zero(digits));
  return list;
}

std::optional<Dim> Quotient(const Dim& a, const Dim& b) {
  if (a == 0 || b == 0) return std::nullopt;
  if (a.is_constant()) {
    if (!b.is_constant() || a.constant() % b.constant() != 0) return std::nullopt;
    return a.constant() / b.constant();
  }
  if (b == 1 || a == b) return b == 1 ? a : 1;
  const Dim quotient = FloorDiv(a, b);
  return quotient * b == a ? std::optional(quotient) : std::nullopt;
}

std::vector<DigitId> DigitsOf(const Cuts& cuts) {
  std::vector<DigitId> digits;
  for (const Cut& cut : cuts) digits.push_back(cut.digit);
  return digits;
}

const Cut* Layout::By(DigitId digit) const {
  return (digits_ >> digit & 1) == 0 ? nullptr : &*std::ranges::find(cuts_, digit, &Cut::digit);
}

Cuts Layout::At(const Cut& place) const {
  Cuts found;
  std::ranges::copy_if(cuts_, std::back_inserter(found), [&](auto& c) { return c.IsAt(place); });
  return found;
}

Cuts Layout::Along(int64_t axis) const {
  Cuts found;
  std::ranges::copy_if(cuts_, std::back_inserter(found), [&](auto& c) { return c.axis == axis; });
  return found;
}

bool Layout::CanAdd(const Cut& cut) const {
  int64_t depth = 0;
  for (const Cut& other : cuts_) {
    if (other.digit == cut.digit) return false;
    if (other.IsAt(cut) && !other.is_even()) {
      ++depth;
    } else if (other.Overlaps(cut)) {
      return false;
    }
  }
  return depth == cut.depth;
}

void Layout::Add(const Cut& cut) {
  const auto follows = [&](const Cut& other) {
    return other.axis > cut.axis || (other.axis == cut.axis && cut.IsOutside(other));
  };
  cuts_.insert(std::ranges::find_if(cuts_, follows), cut);
  digits_ |= 1U << cut.digit;
}

void Layout::Remove(DigitId digit) {
  if (By(digit) == nullptr) return;
  const Cut removed = *By(digit);
  std::erase_if(cuts_,
                [&](const Cut& cut) { return cut.IsAt(removed) && cut.depth >= removed.depth; });
  digits_ = 0;
  for (const Cut& cut : cuts_) digits_ |= 1U << cut.digit;
}

std::optional<Cut> Layout::NextCut(int64_t axis, const Dim& size, const Mesh& mesh, DigitId digit,
                                   const Dim& batch) const {
  const int64_t radix = mesh.digits()[digit].radix;
  const Cuts earlier = Along(axis);
  if (!earlier.empty() && !earlier.back().is_even()) {
    const Cut& last = earlier.back();
    return Cut{axis, last.stride, last.extent, digit, radix, last.depth + 1};
  }
  const Dim& room = earlier.empty() ? size : earlier.back().stride;
  if (room == 0 || room == 1) return std::nullopt;
  const Dim extent = room.is_constant() ? radix : batch.is_constant() ? room : batch;
  const std::optional<Dim> stride = Quotient(room, extent);
  return Cut{axis, stride.value_or(1), stride ? extent : room, digit, radix};
}

Layout Permuted(const Layout& layout, std::span<const int64_t> permutation) {
  Layout permuted;
  for (Cut cut : layout.cuts()) {
    cut.axis = std::ranges::find(permutation, cut.axis) - permutation.begin();
    permuted.Add(cut);
  }
  return permuted;
}

}  // namespace ingot::sharding
