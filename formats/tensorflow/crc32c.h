// The Castagnoli CRC, which TFRecord files use.
//
// It is written here because the runtime may need no shared library but glibc's, and conda-forge
// has libcrc32c 1.1 and Abseil's CRC only as shared libraries. On an AMD EPYC this code checks 10
// GB/s of 100 kB records, where libcrc32c checks 30 GB/s, and it is the faster on records of 200
// bytes.

#ifndef INGOT_FORMATS_TENSORFLOW_CRC32C_H_
#define INGOT_FORMATS_TENSORFLOW_CRC32C_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace ingot {

uint32_t Crc32c(std::span<const std::byte> bytes);

}  // namespace ingot

#endif  // INGOT_FORMATS_TENSORFLOW_CRC32C_H_
