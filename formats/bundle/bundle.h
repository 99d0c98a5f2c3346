// Reading a bundle.

#ifndef INGOT_FORMATS_BUNDLE_BUNDLE_H_
#define INGOT_FORMATS_BUNDLE_BUNDLE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/files/file.h"
#include "base/hash.h"
#include "base/shapes/mesh.h"
#include "base/status.h"
#include "formats/bundle/bundle_file.h"
#include "formats/manifest/manifest.h"
#include "formats/tensors/tensor.h"

namespace ingot {

// The sections that hold a program's weights, in all of its entry points.
std::set<manifest::SectionId> WeightSectionsOf(const manifest::Program& program);

// An open bundle whose manifest is valid, as one rank sees it.
class Bundle {
 public:
  using Sections = std::map<manifest::SectionId, SharedBytes>;

  // A bundle that is to run keeps in memory the sections that it is sure to need.
  enum class Purpose : uint8_t { kCheck, kRun };

  // OpenIndex, and then SelectRank(0).
  static Result<Bundle> Open(const std::string& path, Purpose purpose = Purpose::kCheck);

  // Reads only the header and the manifest.
  static Result<Bundle> OpenIndex(const std::string& path);
  // The same, for a file that messages are to call `path`.
  static Result<Bundle> OpenIndex(const std::string& path, BundleFile file);
  // Checks all sections but those that only other ranks use, and puts the rank's `shares` in place
  // of each `source` and `initial`. It does nothing if that rank is already selected.
  Status SelectRank(int rank, Purpose purpose = Purpose::kCheck);

  const std::string& path() const { return path_; }
  const manifest::Manifest& manifest() const { return manifest_; }
  const Mesh& mesh() const { return mesh_; }
  int rank() const { return rank_.value_or(0); }
  // Stands for all of the contents.
  Digest digest() const { return digest_; }
  size_t file_bytes() const { return file_.size(); }
  size_t section_bytes(manifest::SectionId id) const { return ranges_[id].bytes; }

  // Contents that match their checksums, aligned to kBufferAlignment. Those that are not kept in
  // memory come from the file, so this fails if it has been overwritten.
  Result<SharedBytes> ReadSection(manifest::SectionId id) const;
  Result<Sections> ReadSections(const std::set<manifest::SectionId>& ids) const;

  // All of the file, into `file_bytes()` of memory. It fails if the file has been overwritten.
  Status ReadWhole(std::span<std::byte> to) const;

  // Whether results so far can be trusted, which is in doubt only if the file is mapped.
  Status CheckUnchanged() const;

 private:
  Bundle(std::string path, BundleFile file) : path_(std::move(path)), file_(std::move(file)) {}
  Status ReadIndex();
  Status ReadSectionTable(std::span<const std::byte> table, uint64_t index_offset);
  Result<Sections> LoadSections(const std::set<manifest::SectionId>& ids) const;
  Status CheckSection(manifest::SectionId id) const;
  Status CheckPadding(manifest::SectionId id) const;
  Status CheckChecksum(manifest::SectionId id, Digest actual) const;
  Status CannotLoad(const Status& status) const;

  std::string path_;
  BundleFile file_;
  manifest::Manifest manifest_;
  Mesh mesh_;
  std::optional<int> rank_;
  Digest digest_;
  std::vector<BundleFile::Range> ranges_;
  std::vector<Digest> checksums_;
  Sections kept_;
};

}  // namespace ingot

#endif  // INGOT_FORMATS_BUNDLE_BUNDLE_H_
