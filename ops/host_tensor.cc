#include "ops/host_tensor.h"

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

void CopyElements(const HostTensor& from, const Walk& from_walk, HostTensor& to, const Walk& to_walk,
                  const Sizes& sizes) {
  if (CountElements(sizes) == 0) return;
  const bool scalar = sizes.empty();
  const int64_t length = scalar ? 1 : sizes.back();
  const int64_t from_step = scalar ? 0 : from_walk.strides.back();
  const int64_t to_step = scalar ? 0 : to_walk.strides.back();
  Sizes row(scalar ? 0 : sizes.size() - 1);
  VisitStorage(from.type(), [&](auto element) {
    const auto start = [&](const Walk& walk) {
      int64_t offset = walk.offset;
      for (size_t axis = 0; axis < row.size(); ++axis) offset += row[axis] * walk.strides[axis];
      return offset * static_cast<int64_t>(sizeof element);
    };
    constexpr int64_t kBytes = sizeof element;
    const std::byte* from_data = from.bytes().data();
    do {
      const std::byte* source = from_data + start(from_walk);
      std::byte* target = to.mutable_data() + start(to_walk);
      for (int64_t i = 0; i < length; ++i) {
        std::memcpy(target + i * to_step * kBytes, source + i * from_step * kBytes, kBytes);
      }
    } while (Advance(row, sizes));
  });
}

}  // namespace ingot
