// The Castagnoli CRC. libcrc32c comes only as a shared library, which the runtime must not need.

#ifndef INGOT_BASE_CRC32C_H_
#define INGOT_BASE_CRC32C_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace ingot {

uint32_t Crc32c(std::span<const std::byte> bytes);

// The same, on a processor that has no instruction for it.
uint32_t PortableCrc32c(std::span<const std::byte> bytes);

}  // namespace ingot

#endif  // INGOT_BASE_CRC32C_H_
