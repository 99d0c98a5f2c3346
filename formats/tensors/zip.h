// As much of ZIP as .npz files use: stored and deflated members, with or without ZIP64.
//
// It is written here because the runtime may need no shared library but glibc's. conda-forge has
// libzip 1.12 and minizip-ng 4.2 only as shared libraries, and both need OpenSSL and bzip2 in turn.
// libzip also does not say where a member's bytes lie, which it takes to leave a stored array
// mapped. zlib does the inflating and the checksums.

#ifndef INGOT_FORMATS_TENSORS_ZIP_H_
#define INGOT_FORMATS_TENSORS_ZIP_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/files/file.h"
#include "base/status.h"
#include "formats/tensors/tensor.h"

namespace ingot {

struct PackedZipMember {
  std::string name;
  SharedBytes packed;  // A slice of the archive.
  bool deflated = false;
  uint64_t size = 0;  // Once unpacked, as is the CRC.
  uint32_t crc = 0;
};

// Reads no member's contents.
Result<std::vector<PackedZipMember>> ListZip(const SharedBytes& archive);

// Checks the CRC. A stored member stays where it is.
Result<SharedBytes> UnpackZipMember(const PackedZipMember& member);

// Appends an archive of stored members to an empty file.
class ZipWriter {
 public:
  explicit ZipWriter(AtomicFile& file) : file_(file) {}

  // The member's contents are the `pieces`, one after another.
  Status Add(std::string_view name, std::span<const std::span<const std::byte>> pieces);
  Status Finish();

 private:
  AtomicFile& file_;
  std::string directory_;
  uint64_t member_count_ = 0;
};

}  // namespace ingot

#endif  // INGOT_FORMATS_TENSORS_ZIP_H_
