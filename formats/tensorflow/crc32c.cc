#include "formats/tensorflow/crc32c.h"

#include <array>
#include <cstring>

namespace ingot {
namespace {

constexpr uint32_t kReversedPolynomial = 0x82f63b78;

constexpr std::array<uint32_t, 256> kRemainders = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc % 2 * kReversedPolynomial);
    table[byte] = crc;
  }
  return table;
}();

uint32_t UpdateByTable(uint32_t crc, std::span<const std::byte> bytes) {
  for (const std::byte byte : bytes) {
    crc = (crc >> 8) ^ kRemainders[(crc ^ static_cast<uint32_t>(byte)) & 0xff];
  }
  return crc;
}

}  // namespace

#ifdef __x86_64__
// SSE4.2 is part of x86-64-v2, the lowest level that Ingot compiles for.
[[gnu::target("sse4.2")]] uint32_t Crc32c(std::span<const std::byte> bytes) {
  uint64_t crc = ~0U;
  for (uint64_t word = 0; bytes.size() >= sizeof(word); bytes = bytes.subspan(sizeof(word))) {
    std::memcpy(&word, bytes.data(), sizeof(word));
    crc = __builtin_ia32_crc32di(crc, word);
  }
  return ~UpdateByTable(crc, bytes);
}
#else
uint32_t Crc32c(std::span<const std::byte> bytes) { return ~UpdateByTable(~0U, bytes); }
#endif

}  // namespace ingot
