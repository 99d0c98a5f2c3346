// Fast hashing of bytes (XXH3), the same on every machine. It detects accidents, not forgery.

#ifndef INGOT_BASE_HASH_H_
#define INGOT_BASE_HASH_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <format>
#include <span>
#include <string>
#include <string_view>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ingot {

// Wide enough to stand for the bytes themselves, as the key of a cache does.
struct Digest {
  uint64_t high = 0;
  uint64_t low = 0;

  auto operator<=>(const Digest&) const = default;
  std::string Hex() const { return std::format("{:016x}{:016x}", high, low); }
};

inline Digest Hash(std::span<const std::byte> bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

inline Digest Hash(std::string_view text) { return Hash(std::as_bytes(std::span(text))); }

}  // namespace ingot

#endif  // INGOT_BASE_HASH_H_
