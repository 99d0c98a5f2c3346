// Reading a bundle.

#ifndef INGOT_FORMATS_BUNDLE_H_
#define INGOT_FORMATS_BUNDLE_H_

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/hash.h"
#include "base/mesh.h"
#include "base/status.h"
#include "formats/manifest.h"

namespace ingot {

// A mapped bundle whose manifest is valid, as one rank sees it. Every byte that the rank uses has
// been checked.
class Bundle {
 public:
  // OpenIndex, and then SelectRank(0).
  static Result<Bundle> Open(const std::string& path);

  // Reads only the header and the manifest. No section may be used before SelectRank.
  static Result<Bundle> OpenIndex(const std::string& path);
  // The same, for a file that messages are to call `path`.
  static Result<Bundle> OpenIndex(const std::string& path, MappedFile file);
  // Checks all sections but those that only other ranks use, and puts the rank's `shares` in place
  // of each `source` and `initial`. It does nothing if that rank is already selected.
  Status SelectRank(int rank);

  const std::string& path() const { return path_; }
  const manifest::Manifest& manifest() const { return manifest_; }
  const Mesh& mesh() const { return mesh_; }
  int rank() const { return rank_.value_or(0); }
  // Stands for all of the contents.
  Digest digest() const { return digest_; }
  // Aligned to kBufferAlignment.
  std::span<const std::byte> section(manifest::SectionId id) const { return sections_[id]; }
  size_t file_bytes() const { return file_.bytes().size(); }

  // Lets a section leave resident memory until it is read again.
  void Evict(manifest::SectionId id) const { file_.Evict(sections_[id]); }

 private:
  Bundle(std::string path, MappedFile file) : path_(std::move(path)), file_(std::move(file)) {}
  Status ReadIndex();
  Status CheckSection(manifest::SectionId id) const;
  Status CannotLoad(const Status& status) const;

  std::string path_;
  MappedFile file_;
  manifest::Manifest manifest_;
  Mesh mesh_;
  std::optional<int> rank_;
  Digest digest_;
  std::vector<std::span<const std::byte>> sections_;
  std::vector<Digest> checksums_;
};

}  // namespace ingot

#endif  // INGOT_FORMATS_BUNDLE_H_
