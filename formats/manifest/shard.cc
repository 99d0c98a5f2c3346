#include "formats/manifest/shard.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "formats/tensors/tensor.h"

namespace ingot {
namespace {

using manifest::Split;

// Orders the places of an axis from the inside out. A dynamic one is outermost.
using Place = std::pair<int64_t, uint64_t>;

Place PlaceOf(const Split& split) {
  return {split.stride, static_cast<uint64_t>(split.extent) - 1};
}

// The first split at the next place of `axis` outside that of `inner`, which may be null.
const Split* NextPlace(std::span<const Split> splits, size_t axis, const Split* inner) {
  const Split* next = nullptr;
  for (const Split& split : splits) {
    if (split.axis != axis || (inner != nullptr && PlaceOf(split) <= PlaceOf(*inner))) continue;
    if (next == nullptr || PlaceOf(split) < PlaceOf(*next)) next = &split;
  }
  return next;
}

Block BlockAt(const Split& place, int64_t rows, std::span<const Split> splits, const Mesh& mesh,
              int64_t rank) {
  Block block{0, rows};
  for (const Split& split : splits) {
    if (split.axis != place.axis || PlaceOf(split) != PlaceOf(place)) continue;
    const Block part = BlockOf(block.size, mesh, {&split.sub_axis, 1}, rank);
    block = {block.begin + part.begin, part.size};
  }
  return block;
}

}  // namespace

Status CheckSplits(std::span<const Split> splits, size_t axes, const Mesh& mesh) {
  for (const Split& split : splits) {
    if (split.axis >= axes) return BadInput("it is split on axis {} of {}", split.axis, axes);
    if (split.sub_axis >= mesh.sub_axes().size()) {
      return BadInput("it is split by sub-axis {} of {}", split.sub_axis, mesh.sub_axes().size());
    }
    if (std::ranges::count(splits, split.sub_axis, &Split::sub_axis) > 1) {
      return BadInput("it is split twice by sub-axis {}", split.sub_axis);
    }
    if (split.stride < 1 || split.extent < 0 || split.extent > INT64_MAX / split.stride) {
      return BadInput("it has a split of extent {} and stride {}", split.extent, split.stride);
    }
    const Split* outer = NextPlace(splits, split.axis, &split);
    if (outer != nullptr &&
        (split.extent == 0 || outer->stride % (split.extent * split.stride) != 0)) {
      return BadInput("its splits of axis {} overlap", split.axis);
    }
  }
  return {};
}

bool IsFirstHolder(std::span<const Split> splits, const Mesh& mesh, int64_t rank) {
  for (SubAxisId sub_axis = 0; sub_axis < mesh.sub_axes().size(); ++sub_axis) {
    if (mesh.Coordinate(rank, sub_axis) != 0 &&
        std::ranges::count(splits, sub_axis, &Split::sub_axis) == 0) {
      return false;
    }
  }
  return true;
}

Result<Shard> Shard::Of(ElementType type, std::span<const int64_t> whole_shape,
                        std::span<const Split> splits, const Mesh& mesh, int64_t rank) {
  Shard shard;
  INGOT_RETURN_IF_ERROR(shard.Assign(type, whole_shape, splits, mesh, rank));
  return shard;
}

Shard Shard::Of(const manifest::Parameter& parameter, const Mesh& mesh, int64_t rank) {
  return *Of(parameter.type, parameter.shape, parameter.splits, mesh, rank);
}

Status Shard::Assign(ElementType type, std::span<const int64_t> whole_shape,
                     std::span<const Split> splits, const Mesh& mesh, int64_t rank) {
  const std::optional<int64_t> whole_bytes = TensorBytes(type, whole_shape);
  if (!whole_bytes) return BadInput("its shape is impossible");
  whole_bytes_ = *whole_bytes;
  shape_.assign(whole_shape.size(), 1);
  repeats_.clear();
  offset_ = 0;
  // The other sizes of an empty tensor may have any product, so its strides are all zero.
  int64_t stride = run_bytes_ = whole_bytes_ == 0 ? 0 : ByteSize(type);

  for (size_t axis = whole_shape.size(); axis-- > 0;) {
    const int64_t size = whole_shape[axis];
    const auto add_level = [&](int64_t rows, Block block) {
      Enclose(block, stride);
      shape_[axis] *= block.size;
      stride *= rows;
    };
    int64_t covered = 1;
    for (const Split* split = nullptr; (split = NextPlace(splits, axis, split)) != nullptr;) {
      if (size % (split->stride * std::max<int64_t>(split->extent, 1)) != 0) {
        return BadInput("a split of extent {} and stride {} does not fit axis {} of {}",
                        split->extent, split->stride, axis, TypeText(type, whole_shape));
      }
      if (size == 0) continue;
      const int64_t extent = split->extent == 0 ? size / split->stride : split->extent;
      add_level(split->stride / covered, {0, split->stride / covered});
      add_level(extent, BlockAt(*split, extent, splits, mesh, rank));
      covered = split->stride * extent;
    }
    add_level(size / covered, {0, size / covered});
  }

  bytes_ = *TensorBytes(type, shape_);
  if (bytes_ == 0) {
    repeats_.clear();
    offset_ = run_bytes_ = 0;
  }
  return {};
}

void Shard::Enclose(Block block, int64_t stride) {
  offset_ += block.begin * stride;
  if (block.size == 1) return;
  if (repeats_.empty() && run_bytes_ == stride) {
    run_bytes_ *= block.size;
  } else {
    repeats_.push_back({block.size, stride});
  }
}

template <typename Visit>
void Shard::ForEachRun(std::span<const Repeat> repeats, int64_t offset, const Visit& visit) const {
  if (repeats.empty()) {
    if (run_bytes_ > 0) visit(offset);
    return;
  }
  for (int64_t i = 0; i < repeats.back().count; ++i) {
    ForEachRun(repeats.first(repeats.size() - 1), offset + i * repeats.back().stride, visit);
  }
}

void Shard::Take(const std::byte* whole, std::byte* shard) const {
  ForEachRun(repeats_, offset_, [&](int64_t offset) {
    std::memcpy(shard, whole + offset, run_bytes_);
    shard += run_bytes_;
  });
}

void Shard::Put(const std::byte* shard, std::byte* whole) const {
  ForEachRun(repeats_, offset_, [&](int64_t offset) {
    std::memcpy(whole + offset, shard, run_bytes_);
    shard += run_bytes_;
  });
}

}  // namespace ingot
