#include "runtime/api/strided_copy.h"

#include <cstring>
#include <vector>

namespace ingot::api {
namespace {

struct Axis {
  int64_t size;
  int64_t stride_bytes;
};

// Leaves out axes of size 1, and merges neighbours that one stride covers. At least one is left.
std::vector<Axis> MergeAxes(std::span<const int64_t> shape, const int64_t* strides,
                            int64_t element_bytes) {
  std::vector<Axis> axes;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    const Axis axis{shape[i], strides[i] * element_bytes};
    if (!axes.empty() && axes.back().stride_bytes == axis.size * axis.stride_bytes) {
      axes.back() = {axes.back().size * axis.size, axis.stride_bytes};
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.push_back({1, element_bytes});
  return axes;
}

// Returns the end of what it has written.
template <int64_t kBytes>
std::byte* Copy(const std::byte* from, std::span<const Axis> axes, std::byte* to) {
  const auto [size, stride] = axes.front();
  if (axes.size() > 1) {
    for (int64_t i = 0; i < size; ++i) to = Copy<kBytes>(from + i * stride, axes.subspan(1), to);
    return to;
  }
  if (stride == kBytes) {
    std::memcpy(to, from, size * kBytes);
  } else {
    for (int64_t i = 0; i < size; ++i) std::memcpy(to + i * kBytes, from + i * stride, kBytes);
  }
  return to + size * kBytes;
}

}  // namespace

void CopyStrided(const std::byte* from, std::span<const int64_t> shape, const int64_t* strides,
                 size_t element_bytes, std::byte* to) {
  const std::vector<Axis> axes = MergeAxes(shape, strides, static_cast<int64_t>(element_bytes));
  const auto copy = element_bytes == 1   ? Copy<1>
                    : element_bytes == 2 ? Copy<2>
                    : element_bytes == 4 ? Copy<4>
                                         : Copy<8>;
  copy(from, axes, to);
}

}  // namespace ingot::api
