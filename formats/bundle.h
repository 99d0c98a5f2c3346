// Reading a bundle.

#ifndef INGOT_FORMATS_BUNDLE_H_
#define INGOT_FORMATS_BUNDLE_H_

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/status.h"
#include "formats/manifest.h"

namespace ingot {

// A mapped bundle whose every byte has been checked, and whose manifest is valid.
class Bundle {
 public:
  static Result<Bundle> Open(const std::string& path);

  const manifest::Manifest& manifest() const { return manifest_; }
  // Aligned to kBufferAlignment.
  std::span<const std::byte> section(manifest::SectionId id) const { return sections_[id]; }
  size_t file_bytes() const { return file_.bytes().size(); }

  // Lets a section leave resident memory until it is read again.
  void Evict(manifest::SectionId id) const { file_.Evict(sections_[id]); }

 private:
  explicit Bundle(MappedFile file) : file_(std::move(file)) {}
  Status Parse();

  MappedFile file_;
  manifest::Manifest manifest_;
  std::vector<std::span<const std::byte>> sections_;
};

}  // namespace ingot

#endif  // INGOT_FORMATS_BUNDLE_H_
