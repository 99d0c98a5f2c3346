// How a tensor is divided among ranks, or the factors of an operation are.

#ifndef INGOT_COMPILER_PASSES_SHARDING_LAYOUT_H_
#define INGOT_COMPILER_PASSES_SHARDING_LAYOUT_H_

#include <optional>
#include <vector>

#include "base/shapes/dim_shape.h"
#include "base/shapes/mesh.h"

namespace ingot::sharding {

// Bit d stands for sub-axis d of the mesh.
using SubAxisSet = uint32_t;
std::vector<SubAxisId> SubAxesIn(SubAxisSet sub_axes);

// a / b, if that is known to leave nothing over.
std::optional<Dim> Quotient(const Dim& a, const Dim& b);

// See an axis as [outer, extent, stride]. One sub-axis of the mesh divides the middle part.
//
// Where the sub-axis's radix divides a size, the extent is just that radix: halving an axis of 768
// is the split [1, 2, 384], and halving each third of one of 2304 is [3, 2, 384]. Any other extent
// is uneven, and further splits at the same place divide what the earlier ones leave.
struct Split {
  Dim top() const { return stride * extent; }
  bool is_even() const { return depth == 0 && extent == radix; }
  bool IsAt(const Split& other) const {
    return axis == other.axis && stride == other.stride && extent == other.extent;
  }
  bool IsOutside(const Split& other) const { return Quotient(stride, other.top()).has_value(); }
  bool Overlaps(const Split& other) const {
    return axis == other.axis && !IsOutside(other) && !other.IsOutside(*this);
  }
  bool operator==(const Split&) const = default;

  int64_t axis = 0;
  Dim stride;
  Dim extent;
  SubAxisId sub_axis = 0;
  int64_t radix = 1;
  int64_t depth = 0;  // How many splits come before it at the same place.
};

using Splits = std::vector<Split>;
std::vector<SubAxisId> SubAxesOf(const Splits& splits);

// Splits by different sub-axes that do not get in each other's way. Ranks that differ only in other
// sub-axes hold the same shard.
class Layout {
 public:
  // By axis, and within one from the outside in.
  const Splits& splits() const { return splits_; }
  bool empty() const { return splits_.empty(); }
  SubAxisSet sub_axes() const { return sub_axes_; }
  const Split* By(SubAxisId sub_axis) const;
  bool Has(const Split& split) const {
    return By(split.sub_axis) != nullptr && *By(split.sub_axis) == split;
  }
  Splits At(const Split& place) const;
  Splits Along(int64_t axis) const;

  bool CanAdd(const Split& split) const;
  void Add(const Split& split);
  // With any splits that divide what it leaves.
  void Remove(SubAxisId sub_axis);

  // The split that divides a rank's shard of an axis of `size` into consecutive blocks, unless the
  // shard is one position already. A size such as batch * seq is split between the samples of
  // `batch`.
  std::optional<Split> NextSplit(int64_t axis, const Dim& size, const Mesh& mesh,
                                 SubAxisId sub_axis, const Dim& batch = 1) const;

  bool operator==(const Layout&) const = default;

 private:
  Splits splits_;
  SubAxisSet sub_axes_ = 0;
};

// Axis i of the result is axis `permutation[i]` of `layout`.
Layout Permuted(const Layout& layout, std::span<const int64_t> permutation);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_LAYOUT_H_
