#include "compiler/frontend/onnx/file/external_data.h"

#include <algorithm>
#include <system_error>
#include <utility>

namespace ingot::frontend::onnx {
namespace {

namespace fs = std::filesystem;

// Empty if the path leads nowhere.
fs::path RealPath(const fs::path& path) {
  std::error_code error;
  return fs::canonical(path, error);
}

bool IsUnder(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

// A file under CACHE/REPOSITORY/snapshots links into the `blobs` of its repository, and from there
// perhaps into those of the whole cache.
bool IsBlobOfSnapshot(const fs::path& path, fs::path folder) {
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    const fs::path repository = folder.parent_path();
    if (folder.filename() == "snapshots" && (IsUnder(path, repository / "blobs") ||
                                             IsUnder(path, repository.parent_path() / "blobs"))) {
      return true;
    }
  }
  return false;
}

}  // namespace

ExternalData::ExternalData(const std::string& model_path) {
  constexpr size_t kMostLinks = 40;  // As in Linux.
  std::error_code not_a_link;
  for (fs::path path = model_path; !not_a_link && folders_.size() <= kMostLinks;) {
    folders_.push_back(RealPath(fs::path(path).replace_filename(".")));
    path = folders_.back() / fs::read_symlink(path, not_a_link);
  }
}

Result<fs::path> ExternalData::Find(const fs::path& location) const {
  if (location.empty() || location.is_absolute() ||
      std::ranges::find(location, "..") != location.end()) {
    return BadInput("the external data location '{}' is not a relative path without '..'",
                    location.string());
  }
  fs::path path;
  for (const fs::path& folder : folders_) {
    if (path.empty()) path = RealPath(folder / location);
  }
  if (path.empty()) {
    return BadInput("the external data file '{}' is missing", (folders_[0] / location).string());
  }
  const auto allows = [&](const fs::path& folder) {
    return IsUnder(path, folder) || IsBlobOfSnapshot(path, folder);
  };
  if (std::ranges::none_of(folders_, allows)) {
    return BadInput("the external data file '{}' links to '{}', outside the model's folder",
                    location.string(), path.string());
  }
  return path;
}

Result<std::shared_ptr<const MappedFile>> ExternalData::Open(std::string_view location) {
  if (const auto found = files_.find(location); found != files_.end()) return found->second;
  INGOT_ASSIGN_OR_RETURN(const fs::path path, Find(location));
  INGOT_ASSIGN_OR_RETURN(MappedFile file, MappedFile::Open(path.string()));
  return files_[std::string(location)] = std::make_shared<const MappedFile>(std::move(file));
}

}  // namespace ingot::frontend::onnx
