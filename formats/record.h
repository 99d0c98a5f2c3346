// Fixed-layout structs in binary files. Every format here is little-endian, as the machine is.

#ifndef INGOT_FORMATS_RECORD_H_
#define INGOT_FORMATS_RECORD_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <type_traits>

namespace ingot {

static_assert(std::endian::native == std::endian::little);

// A type with no padding, so that its bytes are its value.
template <typename T>
concept Record = std::has_unique_object_representations_v<T>;

template <Record T>
std::span<const std::byte> RecordBytes(const T& record) {
  return std::as_bytes(std::span(&record, 1));
}

inline bool Contains(std::span<const std::byte> bytes, uint64_t offset, uint64_t size) {
  return offset <= bytes.size() && size <= bytes.size() - offset;
}

// Nothing if the record would pass the end of `bytes`.
template <Record T>
std::optional<T> ReadRecord(std::span<const std::byte> bytes, uint64_t offset) {
  if (!Contains(bytes, offset, sizeof(T))) return std::nullopt;
  T record;
  std::memcpy(&record, bytes.data() + offset, sizeof(T));
  return record;
}

}  // namespace ingot

#endif  // INGOT_FORMATS_RECORD_H_
