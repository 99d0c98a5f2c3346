// Loops over large tensors, on all cores. They are most of the time that preparing weights takes.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>
#include <system_error>
#include <thread>

#include "base/system/limits.h"
#include "ops/evaluator/host_tensor.h"

namespace ingot {
namespace {

// In elements. Starting a thread takes about as long as copying a range does.
constexpr int64_t kRange = 1 << 17;

// An axis of a copy, and its stride on each side in bytes.
struct CopyAxis {
  int64_t size;
  int64_t from;
  int64_t to;
};

template <int64_t kBytes>
void CopyMatrix(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
  const bool dense = columns.from == kBytes && columns.to == kBytes;
  // A transpose goes in strips, so that the lines that one row reads are in cache for the next.
  const int64_t strip = std::abs(columns.from) <= kBytes ? columns.size : 16;
  for (int64_t first = 0; first < columns.size; first += strip) {
    const int64_t count = std::min(strip, columns.size - first);
    for (int64_t row = 0; row < rows.size; ++row) {
      const std::byte* source = from + row * rows.from + first * columns.from;
      std::byte* target = to + row * rows.to + first * columns.to;
      if (dense) {
        std::memcpy(target, source, count * kBytes);
        continue;
      }
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(target + i * columns.to, source + i * columns.from, kBytes);
      }
    }
  }
}

// Neighbours that move as one are merged. There are at least three, so that two stay even if the
// last is taken into the element.
std::vector<CopyAxis> AxesOf(const Walk& from, const Walk& to, const Sizes& sizes, int64_t bytes) {
  constexpr size_t kSpare = 2;
  std::vector<CopyAxis> axes(kSpare, {1, 0, 0});
  for (size_t i = 0; i < sizes.size(); ++i) {
    const CopyAxis axis{sizes[i], from.strides[i] * bytes, to.strides[i] * bytes};
    CopyAxis& outer = axes.back();
    if (axes.size() > kSpare && outer.from == axis.from * axis.size &&
        outer.to == axis.to * axis.size) {
      outer = {outer.size * axis.size, axis.from, axis.to};
    } else if (axis.size > 1) {
      axes.push_back(axis);
    }
  }
  if (axes.size() == kSpare) axes.push_back({1, 0, 0});
  return axes;
}

}  // namespace

void ForEachRange(int64_t count, int64_t elements_per_item,
                  const std::function<void(int64_t, int64_t)>& work) {
  const int64_t step = std::max<int64_t>(kRange / std::max<int64_t>(elements_per_item, 1), 1);
  if (count <= 2 * step) return work(0, count);
  static const int64_t cpus = AvailableCpus();
  std::atomic<int64_t> next = 0;
  const auto take_ranges = [&] {
    for (int64_t begin = next.fetch_add(step); begin < count; begin = next.fetch_add(step)) {
      work(begin, std::min(begin + step, count));
    }
  };
  std::vector<std::jthread> helpers;
  try {
    while (std::ssize(helpers) + 1 < std::min(cpus, count / step))
      helpers.emplace_back(take_ranges);
  } catch (const std::system_error&) {  // NOLINT(*-empty-catch): those that started do the work.
  }
  take_ranges();
}

void CopyElements(const HostTensor& from, const Walk& from_walk, HostTensor& to,
                  const Walk& to_walk, const Sizes& sizes) {
  if (CountElements(sizes) == 0) return;
  int64_t bytes = ByteSize(from.type());
  const std::byte* source = from.bytes().data() + from_walk.offset * bytes;
  std::byte* target = to.mutable_data() + to_walk.offset * bytes;
  std::vector<CopyAxis> axes = AxesOf(from_walk, to_walk, sizes, bytes);
  // A few neighbours that stay together move as one element.
  if (const CopyAxis run = axes.back(); run.from == bytes && run.to == bytes &&
                                        (run.size == 2 || run.size == 4) && run.size * bytes <= 8) {
    bytes *= run.size;
    axes.pop_back();
  }
  const auto copy = bytes == 1   ? CopyMatrix<1>
                    : bytes == 2 ? CopyMatrix<2>
                    : bytes == 4 ? CopyMatrix<4>
                                 : CopyMatrix<8>;

  // The two innermost loops run along the axes on which each side is densest.
  const auto sparseness = [](const CopyAxis& axis) {
    return axis.size == 1 || axis.from == 0 ? std::numeric_limits<int64_t>::max() - axis.size
                                            : std::abs(axis.from);
  };
  const CopyAxis columns = axes.back();
  axes.pop_back();
  const auto densest = std::ranges::min_element(axes, {}, sparseness);
  const CopyAxis rows = *densest;
  axes.erase(densest);

  constexpr int64_t kRows = 64;
  int64_t blocks = (rows.size + kRows - 1) / kRows;
  axes.push_back({std::exchange(blocks, 1), rows.from * kRows, rows.to * kRows});
  for (const CopyAxis& axis : axes) blocks *= axis.size;
  ForEachRange(blocks, std::min(rows.size, kRows) * columns.size, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const std::byte* block_source = source;
      std::byte* block_target = target;
      for (int64_t rest = block, i = std::ssize(axes) - 1; i >= 0; rest /= axes[i--].size) {
        block_source += rest % axes[i].size * axes[i].from;
        block_target += rest % axes[i].size * axes[i].to;
      }
      const int64_t count = std::min(kRows, rows.size - block % axes.back().size * kRows);
      copy(block_source, block_target, {count, rows.from, rows.to}, columns);
    }
  });
}

}  // namespace ingot
