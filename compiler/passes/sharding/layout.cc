#include "compiler/passes/sharding/layout.h"

#include <algorithm>
#include <bit>

namespace ingot::sharding {

std::vector<SubAxisId> SubAxesIn(SubAxisSet sub_axes) {
  std::vector<SubAxisId> list;
  for (; sub_axes != 0; sub_axes &= sub_axes - 1) list.push_back(std::countr_zero(sub_axes));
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

std::vector<SubAxisId> SubAxesOf(const Splits& splits) {
  std::vector<SubAxisId> sub_axes;
  for (const Split& split : splits) sub_axes.push_back(split.sub_axis);
  return sub_axes;
}

const Split* Layout::By(SubAxisId sub_axis) const {
  return (sub_axes_ >> sub_axis & 1) == 0
             ? nullptr
             : &*std::ranges::find(splits_, sub_axis, &Split::sub_axis);
}

Splits Layout::At(const Split& place) const {
  Splits found;
  std::ranges::copy_if(splits_, std::back_inserter(found), [&](auto& c) { return c.IsAt(place); });
  return found;
}

Splits Layout::Along(int64_t axis) const {
  Splits found;
  std::ranges::copy_if(splits_, std::back_inserter(found), [&](auto& c) { return c.axis == axis; });
  return found;
}

bool Layout::CanAdd(const Split& split) const {
  int64_t depth = 0;
  for (const Split& other : splits_) {
    if (other.sub_axis == split.sub_axis) return false;
    if (other.IsAt(split) && !other.is_even()) {
      ++depth;
    } else if (other.Overlaps(split)) {
      return false;
    }
  }
  return depth == split.depth;
}

void Layout::Add(const Split& split) {
  const auto follows = [&](const Split& other) {
    return other.axis > split.axis || (other.axis == split.axis && split.IsOutside(other));
  };
  splits_.insert(std::ranges::find_if(splits_, follows), split);
  sub_axes_ |= 1U << split.sub_axis;
}

void Layout::Remove(SubAxisId sub_axis) {
  if (By(sub_axis) == nullptr) return;
  const Split removed = *By(sub_axis);
  std::erase_if(splits_, [&](const Split& split) {
    return split.IsAt(removed) && split.depth >= removed.depth;
  });
  sub_axes_ = 0;
  for (const Split& split : splits_) sub_axes_ |= 1U << split.sub_axis;
}

std::optional<Split> Layout::NextSplit(int64_t axis, const Dim& size, const Mesh& mesh,
                                       SubAxisId sub_axis, const Dim& batch) const {
  const int64_t radix = mesh.sub_axes()[sub_axis].radix;
  const Splits earlier = Along(axis);
  if (!earlier.empty() && !earlier.back().is_even()) {
    const Split& last = earlier.back();
    return Split{axis, last.stride, last.extent, sub_axis, radix, last.depth + 1};
  }
  const Dim& room = earlier.empty() ? size : earlier.back().stride;
  if (room == 0 || room == 1) return std::nullopt;
  const Dim extent = room.is_constant() ? radix : batch.is_constant() ? room : batch;
  const std::optional<Dim> stride = Quotient(room, extent);
  return Split{axis, stride.value_or(1), stride ? extent : room, sub_axis, radix};
}

Layout Permuted(const Layout& layout, std::span<const int64_t> permutation) {
  Layout permuted;
  for (Split split : layout.splits()) {
    split.axis = std::ranges::find(permutation, split.axis) - permutation.begin();
    permuted.Add(split);
  }
  return permuted;
}

}  // namespace ingot::sharding
