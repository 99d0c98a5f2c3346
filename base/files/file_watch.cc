#include "base/files/file_watch.h"

#include <sys/stat.h>

namespace ingot {

Status FileWatch::CheckUnchanged() const {
  for (const auto& [path, version] : versions_) {
    if (VersionAt(path) == version) continue;
    return Failed("'{}' changed while in use, so the result could mix two versions; try again",
                  path);
  }
  return {};
}

std::optional<FileVersion> FileWatch::VersionAt(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileVersion(status);
}

}  // namespace ingot
