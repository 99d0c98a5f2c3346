// As much of ZIP as .npz files use: stored and deflated members, with or without ZIP64.
//
// libzip comes only as a shared library, which the runtime must not need, and it cannot leave a
// stored member mapped.

#ifndef INGOT_FORMATS_ZIP_H_
#define INGOT_FORMATS_ZIP_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "base/status.h"
#include "formats/tensor.h"

namespace ingot {

struct ZipMember {
  std::string name;
  SharedBytes contents;
};

// Checks every member's CRC. A stored member is a slice of `archive`.
Result<std::vector<ZipMember>> ReadZip(const SharedBytes& archive);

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

#endif  // INGOT_FORMATS_ZIP_H_
