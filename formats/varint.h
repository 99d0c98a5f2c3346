// Protobuf's integers: seven bits to a byte, the lowest first.

#ifndef INGOT_FORMATS_VARINT_H_
#define INGOT_FORMATS_VARINT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace ingot {

inline constexpr size_t kLongestVarint = 10;

// Removes one from the front of `bytes`, unless it is cut off or too long.
inline std::optional<uint64_t> TakeVarint(std::span<const std::byte>& bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size() && i < kLongestVarint; ++i) {
    const auto byte = static_cast<uint64_t>(bytes[i]);
    value |= (byte & 0x7f) << (7 * i);
    if (byte >= 0x80) continue;
    bytes = bytes.subspan(i + 1);
    return value;
  }
  return std::nullopt;
}

}  // namespace ingot

#endif  // INGOT_FORMATS_VARINT_H_
