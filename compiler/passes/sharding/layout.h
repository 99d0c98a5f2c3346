// How a tensor is divided among ranks, or the factors of an operation are.

#ifndef INGOT_COMPILER_PASSES_SHARDING_LAYOUT_H_
#define INGOT_COMPILER_PASSES_SHARDING_LAYOUT_H_

#include <optional>
#include <vector>

#include "base/shapes/dim_shape.h"
#include "base/shapes/mesh.h"

namespace ingot::sharding {

// Bit d stands for digit d of the mesh.
using DigitSet = uint32_t;
std::vector<DigitId> DigitsIn(DigitSet digits);

// a / b, if that is known to leave nothing over.
std::optional<Dim> Quotient(const Dim& a, const Dim& b);

// See an axis as [outer, extent, stride]. One digit of the mesh divides the middle part.
//
// Where the digit's radix divides a size, the extent is just that radix: halving an axis of 768 is
// the cut [1, 2, 384], and halving each third of one of 2304 is [3, 2, 384]. Any other extent is
// uneven, and further cuts at the same place divide what the earlier ones leave.
struct Cut {
  Dim top() const { return stride * extent; }
  bool is_even() const { return depth == 0 && extent == radix; }
  bool IsAt(const Cut& other) const {
    return axis == other.axis && stride == other.stride && extent == other.extent;
  }
  bool IsOutside(const Cut& other) const { return Quotient(stride, other.top()).has_value(); }
  bool Overlaps(const Cut& other) const {
    return axis == other.axis && !IsOutside(other) && !other.IsOutside(*this);
  }
  bool operator==(const Cut&) const = default;

  int64_t axis = 0;
  Dim stride;
  Dim extent;
  DigitId digit = 0;
  int64_t radix = 1;
  int64_t depth = 0;  // How many cuts come before it at the same place.
};

using Cuts = std::vector<Cut>;
std::vector<DigitId> DigitsOf(const Cuts& cuts);

// Cuts by different digits that do not get in each other's way. Ranks that differ only in other
// digits hold the same share.
class Layout {
 public:
  // By axis, and within one from the outside in.
  const Cuts& cuts() const { return cuts_; }
  bool empty() const { return cuts_.empty(); }
  DigitSet digits() const { return digits_; }
  const Cut* By(DigitId digit) const;
  bool Has(const Cut& cut) const { return By(cut.digit) != nullptr && *By(cut.digit) == cut; }
  Cuts At(const Cut& place) const;
  Cuts Along(int64_t axis) const;

  bool CanAdd(const Cut& cut) const;
  void Add(const Cut& cut);
  // With any cuts that divide what it leaves.
  void Remove(DigitId digit);

  // The cut that divides a rank's share of an axis of `size` into consecutive blocks, unless the
  // share is one position already. A size such as batch * seq is cut between the samples of
  // `batch`.
  std::optional<Cut> NextCut(int64_t axis, const Dim& size, const Mesh& mesh, DigitId digit,
                             const Dim& batch = 1) const;

  bool operator==(const Layout&) const = default;

 private:
  Cuts cuts_;
  DigitSet digits_ = 0;
};

// Axis i of the result is axis `permutation[i]` of `layout`.
Layout Permuted(const Layout& layout, std::span<const int64_t> permutation);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_LAYOUT_H_
