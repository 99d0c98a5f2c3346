// The file of a bundle, which someone may overwrite or truncate while the bundle is in use.

#ifndef INGOT_FORMATS_BUNDLE_BUNDLE_FILE_H_
#define INGOT_FORMATS_BUNDLE_BUNDLE_FILE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/files/file.h"
#include "base/files/file_version.h"
#include "base/hash.h"
#include "base/status.h"
#include "formats/tensors/tensor.h"

namespace ingot {

class BundleFile {
 public:
  // How parts of the file come into memory.
  enum class Access : uint8_t {
    // As private copies, which no write to the file can reach.
    kCopy,
    // As pages that all processes share, which is quicker. A write to the file changes them, and
    // truncating it raises SIGBUS.
    kMap,
  };

  struct Range {
    uint64_t offset = 0;
    uint64_t bytes = 0;
  };

  // Bytes in memory, with the checksum that they had when they came there.
  struct Part {
    SharedBytes contents;
    Digest checksum;
  };

  // A path that is missing, unreadable or not a regular file is bad input. INGOT_MAP_BUNDLES=1
  // overrides `access`.
  static Result<BundleFile> Open(const std::string& path, Access access = Access::kCopy);

  uint64_t size() const { return version_.size(); }

  // These take ranges within size(). A part is aligned as its offset is, up to a page.
  Status Read(uint64_t offset, std::span<std::byte> to) const;
  Result<std::vector<Part>> Load(std::span<const Range> ranges) const;
  // Keeps nothing in memory.
  Result<Digest> Checksum(Range range) const;

  // Whether the file was written to since it was opened, in a way that loaded parts may show.
  bool MayHaveSpoiledParts() const;

 private:
  BundleFile() = default;
  Result<std::vector<Part>> Copy(std::span<const Range> ranges) const;
  Result<std::vector<Part>> Map(std::span<const Range> ranges) const;
  // Reads `range` into `buffer`, which is reused if it is the shorter.
  Result<Digest> ReadAndHash(Range range, std::span<std::byte> buffer) const;

  FileDescriptor descriptor_;
  FileVersion version_;
  Access access_ = Access::kCopy;
};

}  // namespace ingot

#endif  // INGOT_FORMATS_BUNDLE_BUNDLE_FILE_H_
