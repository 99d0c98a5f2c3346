#include "ops/evaluator/host_tensor.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

namespace ingot {
namespace {

// Calls `visit` with a value of the C++ type that stores `type`.
template <typename Visitor>
auto VisitStorage(ElementType type, Visitor visit) {
  using enum ElementType;
  // clang-format off
  switch (type) {
    case kF32: return visit(float{});
    case kF64: return visit(double{});
    case kF16: return visit(_Float16{});
    case kBF16: return visit(__bf16{});
    case kI8: return visit(int8_t{});
    case kI16: return visit(int16_t{});
    case kI32: return visit(int32_t{});
    case kI64: return visit(int64_t{});
    case kU16: return visit(uint16_t{});
    case kU32: return visit(uint32_t{});
    case kU64: return visit(uint64_t{});
    case kU8: case kBool: break;
  }
  // clang-format on
  return visit(uint8_t{});
}

template <typename To, typename From>
To Convert(From value) {
  if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    using Limits = std::numeric_limits<To>;
    const auto real = static_cast<double>(value);
    if (std::isnan(real)) return 0;
    if (real <= static_cast<double>(Limits::min())) return Limits::min();
    if (real >= static_cast<double>(Limits::max())) return Limits::max();
    return static_cast<To>(real);
  } else if constexpr (!std::is_integral_v<To> && sizeof(To) == 2) {
    return static_cast<To>(static_cast<float>(value));  // Kernels round through f32 too.
  } else {
    return static_cast<To>(value);
  }
}

template <typename T>
void Store(ElementType type, std::byte* data, int64_t position, T value) {
  if (type == ElementType::kBool) value = value != 0;
  VisitStorage(type, [&]<typename Storage>(Storage) {
    const auto stored = Convert<Storage>(value);
    std::memcpy(data + position * sizeof stored, &stored, sizeof stored);
  });
}

// An axis of a copy, and its stride on each side.
struct CopyAxis {
  int64_t size;
  int64_t from;
  int64_t to;
};

template <int64_t kBytes>
void CopyMatrix(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
  const bool dense = columns.from == 1 && columns.to == 1;
  // A transpose goes in strips, so that the lines that one row reads are in cache for the next.
  const int64_t strip = dense ? columns.size : 16;
  for (int64_t first = 0; first < columns.size; first += strip) {
    const int64_t count = std::min(strip, columns.size - first);
    for (int64_t row = 0; row < rows.size; ++row) {
      const std::byte* source = from + (row * rows.from + first * columns.from) * kBytes;
      std::byte* target = to + (row * rows.to + first * columns.to) * kBytes;
      if (dense) {
        std::memcpy(target, source, count * kBytes);
        continue;
      }
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(target + i * columns.to * kBytes, source + i * columns.from * kBytes, kBytes);
      }
    }
  }
}

}  // namespace

int64_t CountElements(std::span<const int64_t> sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) count *= size;
  return count;
}

Sizes Strides(std::span<const int64_t> sizes) {
  Sizes strides(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) strides[i] = CountElements(sizes.subspan(i + 1));
  return strides;
}

bool Advance(Sizes& index, std::span<const int64_t> sizes) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < sizes[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

HostTensor::HostTensor(ElementType type, Sizes sizes) : type_(type), sizes_(std::move(sizes)) {
  data_ = static_cast<std::byte*>(std::calloc(count() + 1, ByteSize(type)));
  owner_ = std::shared_ptr<void>(data_, std::free);
}

HostTensor::HostTensor(ElementType type, Sizes sizes, const std::byte* data,
                       std::shared_ptr<const void> owner)
    : type_(type),
      sizes_(std::move(sizes)),
      owner_(std::move(owner)),
      data_(const_cast<std::byte*>(data)) {}

std::span<const std::byte> HostTensor::bytes() const {
  return {data_, static_cast<size_t>(count() * ByteSize(type_))};
}

template <typename T>
T HostTensor::Get(int64_t position) const {
  return VisitStorage(type_, [&](auto stored) {
    std::memcpy(&stored, data_ + position * sizeof stored, sizeof stored);
    return Convert<T>(stored);
  });
}
template double HostTensor::Get(int64_t) const;
template int64_t HostTensor::Get(int64_t) const;

void HostTensor::Set(int64_t position, double value) { Store(type_, data_, position, value); }
void HostTensor::Set(int64_t position, int64_t value) { Store(type_, data_, position, value); }

void CopyElements(const HostTensor& from, const Walk& from_walk, HostTensor& to,
                  const Walk& to_walk, const Sizes& sizes) {
  if (CountElements(sizes) == 0) return;
  std::vector<CopyAxis> axes(2, {1, 0, 0});
  for (size_t i = 0; i < sizes.size(); ++i) {
    const CopyAxis axis{sizes[i], from_walk.strides[i], to_walk.strides[i]};
    CopyAxis& outer = axes.back();
    if (outer.from == axis.from * axis.size && outer.to == axis.to * axis.size && axes.size() > 2) {
      outer = {outer.size * axis.size, axis.from, axis.to};
    } else if (axis.size > 1) {
      axes.push_back(axis);
    }
  }
  // The two innermost loops run along the axes on which each side is densest.
  const auto sparseness = [](const CopyAxis& axis) {
    return axis.size == 1 || axis.from == 0 ? std::numeric_limits<int64_t>::max()
                                            : std::abs(axis.from);
  };
  const CopyAxis columns = axes.back();
  axes.pop_back();
  const auto densest = std::ranges::min_element(axes, {}, sparseness);
  const CopyAxis rows = *densest;
  axes.erase(densest);

  Sizes outer_sizes;
  for (const CopyAxis& axis : axes) outer_sizes.push_back(axis.size);
  Sizes index(axes.size());
  const int64_t bytes = ByteSize(from.type());
  const std::byte* from_data = from.bytes().data();
  do {
    int64_t source = from_walk.offset;
    int64_t target = to_walk.offset;
    for (size_t i = 0; i < axes.size(); ++i) {
      source += index[i] * axes[i].from;
      target += index[i] * axes[i].to;
    }
    VisitStorage(from.type(), [&](auto element) {
      CopyMatrix<sizeof element>(from_data + source * bytes, to.mutable_data() + target * bytes,
                                 rows, columns);
    });
  } while (Advance(index, outer_sizes));
}

}  // namespace ingot
