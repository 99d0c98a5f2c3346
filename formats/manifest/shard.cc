#include "formats/manifest/shard.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "formats/tensors/tensor.h"

namespace ingot {
namespace {

using manifest::Cut;

// Orders the places of an axis from the inside out. A dynamic one is outermost.
using Place = std::pair<int64_t, uint64_t>;

Place PlaceOf(const Cut& cut) { return {cut.stride, static_cast<uint64_t>(cut.extent) - 1}; }

// The first cut at the next place of `axis` outside that of `inner`, which may be null.
const Cut* NextPlace(std::span<const Cut> cuts, size_t axis, const Cut* inner) {
  const Cut* next = nullptr;
  for (const Cut& cut : cuts) {
    if (cut.axis != axis || (inner != nullptr && PlaceOf(cut) <= PlaceOf(*inner))) continue;
    if (next == nullptr || PlaceOf(cut) < PlaceOf(*next)) next = &cut;
  }
  return next;
}

Block BlockAt(const Cut& place, int64_t rows, std::span<const Cut> cuts, const Mesh& mesh,
              int64_t rank) {
  Block block{0, rows};
  for (const Cut& cut : cuts) {
    if (cut.axis != place.axis || PlaceOf(cut) != PlaceOf(place)) continue;
    const Block part = BlockOf(block.size, mesh, {&cut.digit, 1}, rank);
    block = {block.begin + part.begin, part.size};
  }
  return block;
}

}  // namespace

Status CheckCuts(std::span<const Cut> cuts, size_t axes, const Mesh& mesh) {
  for (const Cut& cut : cuts) {
    if (cut.axis >= axes) return BadInput("it is cut on axis {} of {}", cut.axis, axes);
    if (cut.digit >= mesh.digits().size()) {
      return BadInput("it is cut by digit {} of {}", cut.digit, mesh.digits().size());
    }
    if (std::ranges::count(cuts, cut.digit, &Cut::digit) > 1) {
      return BadInput("it is cut twice by digit {}", cut.digit);
    }
    if (cut.stride < 1 || cut.extent < 0 || cut.extent > INT64_MAX / cut.stride) {
      return BadInput("it has a cut of extent {} and stride {}", cut.extent, cut.stride);
    }
    const Cut* outer = NextPlace(cuts, cut.axis, &cut);
    if (outer != nullptr && (cut.extent == 0 || outer->stride % (cut.extent * cut.stride) != 0)) {
      return BadInput("its cuts of axis {} overlap", cut.axis);
    }
  }
  return {};
}

bool IsFirstHolder(std::span<const Cut> cuts, const Mesh& mesh, int64_t rank) {
  for (DigitId digit = 0; digit < mesh.digits().size(); ++digit) {
    if (mesh.Coordinate(rank, digit) != 0 && std::ranges::count(cuts, digit, &Cut::digit) == 0) {
      return false;
    }
  }
  return true;
}

Result<Share> Share::Of(ElementType type, std::span<const int64_t> whole_shape,
                        std::span<const Cut> cuts, const Mesh& mesh, int64_t rank) {
  Share share;
  INGOT_RETURN_IF_ERROR(share.Assign(type, whole_shape, cuts, mesh, rank));
  return share;
}

Share Share::Of(const manifest::Parameter& parameter, const Mesh& mesh, int64_t rank) {
  return *Of(parameter.type, parameter.shape, parameter.cuts, mesh, rank);
}

Status Share::Assign(ElementType type, std::span<const int64_t> whole_shape,
                     std::span<const Cut> cuts, const Mesh& mesh, int64_t rank) {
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
    for (const Cut* cut = nullptr; (cut = NextPlace(cuts, axis, cut)) != nullptr;) {
      if (size % (cut->stride * std::max<int64_t>(cut->extent, 1)) != 0) {
        return BadInput("a cut of extent {} and stride {} does not fit axis {} of {}", cut->extent,
                        cut->stride, axis, TypeText(type, whole_shape));
      }
      if (size == 0) continue;
      const int64_t extent = cut->extent == 0 ? size / cut->stride : cut->extent;
      add_level(cut->stride / covered, {0, cut->stride / covered});
      add_level(extent, BlockAt(*cut, extent, cuts, mesh, rank));
      covered = cut->stride * extent;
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

void Share::Enclose(Block block, int64_t stride) {
  offset_ += block.begin * stride;
  if (block.size == 1) return;
  if (repeats_.empty() && run_bytes_ == stride) {
    run_bytes_ *= block.size;
  } else {
    repeats_.push_back({block.size, stride});
  }
}

template <typename Visit>
void Share::ForEachRun(std::span<const Repeat> repeats, int64_t offset, const Visit& visit) const {
  if (repeats.empty()) {
    if (run_bytes_ > 0) visit(offset);
    return;
  }
  for (int64_t i = 0; i < repeats.back().count; ++i) {
    ForEachRun(repeats.first(repeats.size() - 1), offset + i * repeats.back().stride, visit);
  }
}

void Share::Take(const std::byte* whole, std::byte* share) const {
  ForEachRun(repeats_, offset_, [&](int64_t offset) {
    std::memcpy(share, whole + offset, run_bytes_);
    share += run_bytes_;
  });
}

void Share::Put(const std::byte* share, std::byte* whole) const {
  ForEachRun(repeats_, offset_, [&](int64_t offset) {
    std::memcpy(whole + offset, share, run_bytes_);
    share += run_bytes_;
  });
}

}  // namespace ingot
