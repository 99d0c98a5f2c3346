// Writing a bundle, one section at a time.

#ifndef INGOT_FORMATS_BUNDLE_BUNDLE_WRITER_H_
#define INGOT_FORMATS_BUNDLE_BUNDLE_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/files/file.h"
#include "base/hash.h"
#include "base/status.h"
#include "formats/bundle/bundle_layout.h"
#include "formats/manifest/manifest.h"

namespace ingot {

// The same calls give the same bytes. Nothing appears at the path before Finish succeeds.
class BundleWriter {
 public:
  static Result<BundleWriter> Create(const std::string& path);

  // Places the section after those before it, and keeps no reference to it. Equal contents share
  // one section.
  Result<manifest::SectionId> AddSection(std::span<const std::byte> contents);

  // Fails on a manifest that a reader would refuse.
  Status Finish(const manifest::Manifest& manifest);

 private:
  explicit BundleWriter(AtomicFile file) : file_(std::move(file)) {}

  uint64_t size() const { return file_.size() + block_.size(); }
  Status Append(std::span<const std::byte> bytes);

  AtomicFile file_;
  std::vector<std::byte> block_;  // Appended, and not yet written.
  std::vector<SectionEntry> sections_;
  std::map<Digest, manifest::SectionId> section_with_checksum_;
};

}  // namespace ingot

#endif  // INGOT_FORMATS_BUNDLE_BUNDLE_WRITER_H_
