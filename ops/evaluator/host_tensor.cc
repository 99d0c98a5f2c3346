#include "ops/evaluator/host_tensor.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <memory>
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
  if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_same_v<To, __bf16>) {
    // The compiler's own conversion is a call.
    const auto real = static_cast<float>(value);
    const auto bits = std::bit_cast<uint32_t>(real);
    const uint32_t rounded =
        std::isnan(real) ? bits | 0x400000 : bits + 0x7fff + ((bits >> 16) & 1);
    return std::bit_cast<To>(static_cast<uint16_t>(rounded >> 16));
  } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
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
void Store(ElementType type, std::byte* data, int64_t first, std::span<const T> values) {
  const auto store = [&]<typename Storage>(Storage) {
    std::byte* start = data + first * sizeof(Storage);
    for (size_t i = 0; i < values.size(); ++i) {
      const auto stored = Convert<Storage>(values[i]);
      std::memcpy(start + i * sizeof stored, &stored, sizeof stored);
    }
  };
  type == ElementType::kBool ? store(bool{}) : VisitStorage(type, store);
}

// Fresh memory is zeroed a page at a time as it is first touched, which for small pages takes
// longer than most operations do.
void AskForHugePages(std::byte* data, size_t size) {
  constexpr size_t kHugePage = 2 << 20;
  void* start = data;
  if (data != nullptr && std::align(kHugePage, kHugePage, start, size) != nullptr) {
    madvise(start, size / kHugePage * kHugePage, MADV_HUGEPAGE);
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
  AskForHugePages(data_, bytes().size());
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

void HostTensor::Set(int64_t position, double value) { Write<double>(position, {&value, 1}); }
void HostTensor::Set(int64_t position, int64_t value) { Write<int64_t>(position, {&value, 1}); }

template <typename T>
void HostTensor::Read(int64_t first, std::span<T> values) const {
  VisitStorage(type_, [&](auto stored) {
    const std::byte* start = data_ + first * sizeof stored;
    for (size_t i = 0; i < values.size(); ++i) {
      std::memcpy(&stored, start + i * sizeof stored, sizeof stored);
      values[i] = Convert<T>(stored);
    }
  });
}

template <typename T>
void HostTensor::Write(int64_t first, std::span<const T> values) {
  Store(type_, data_, first, values);
}

template void HostTensor::Read(int64_t, std::span<double>) const;
template void HostTensor::Read(int64_t, std::span<int64_t>) const;
template void HostTensor::Write(int64_t, std::span<const double>);
template void HostTensor::Write(int64_t, std::span<const int64_t>);

}  // namespace ingot
