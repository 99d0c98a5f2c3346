// The bytes of a bundle, as docs/bundle.md describes them:
//
//   BundleHeader  (zeros, section)*  SectionEntry*  manifest
//
// The table and the manifest, together the index, come last so that sections can be streamed.

#ifndef INGOT_FORMATS_BUNDLE_BUNDLE_LAYOUT_H_
#define INGOT_FORMATS_BUNDLE_BUNDLE_LAYOUT_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/hash.h"
#include "formats/record.h"

namespace ingot {

// The high bit and the line ending expose a transfer in text mode.
inline constexpr std::array<char, 8> kBundleMagic = {'\x89', 'I', 'N', 'G', 'O', 'T', '\r', '\n'};
inline constexpr uint32_t kBundleVersion = 1;

struct BundleHeader {
  std::array<char, 8> magic = kBundleMagic;
  uint32_t version = kBundleVersion;
  uint32_t section_count = 0;
  uint64_t file_bytes = 0;
  uint64_t index_offset = 0;
  Digest index_checksum;
  Digest checksum;  // Of the fields above.

  Digest ComputeChecksum() const {
    return Hash(RecordBytes(*this).first(offsetof(BundleHeader, checksum)));
  }
};

struct SectionEntry {
  uint64_t offset = 0;
  uint64_t bytes = 0;
  Digest checksum;
};

static_assert(sizeof(BundleHeader) == 64 && sizeof(SectionEntry) == 32);

}  // namespace ingot

#endif  // INGOT_FORMATS_BUNDLE_BUNDLE_LAYOUT_H_
