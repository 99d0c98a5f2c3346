#include "compiler/import/external_data.h"

#include <algorithm>
#include <system_error>
#include <utility>

namespace ingot::onnx {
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

}  // namespace

ExternalData::ExternalData(const std::string& model_path)
    : given_folder_(RealPath(fs::path(model_path).replace_filename("."))),
      real_folder_(RealPath(model_path).parent_path()) {}

Result<fs::path> ExternalData::Find(const fs::path& location) const {
  if (location.empty() || location.is_absolute() ||
      std::ranges::find(location, "..") != location.end()) {
    return BadInput("the external data location '{}' is not a relative path without '..'",
                    location.string());
  }
  fs::path path = RealPath(given_folder_ / location);
  if (path.empty()) path = RealPath(real_folder_ / location);
  if (path.empty()) {
    return BadInput("the external data file '{}' is missing", (given_folder_ / location).string());
  }
  if (!IsUnder(path, given_folder_) && !IsUnder(path, real_folder_)) {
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

}  // namespace ingot::onnx
