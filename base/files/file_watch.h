// Finds out whether the files that some work reads have changed while it ran.

#ifndef INGOT_BASE_FILES_FILE_WATCH_H_
#define INGOT_BASE_FILES_FILE_WATCH_H_

#include <map>
#include <optional>
#include <string>

#include "base/files/file_version.h"
#include "base/status.h"

namespace ingot {

class FileWatch {
 public:
  void Add(const std::string& path) { versions_.emplace(path, VersionAt(path)); }

  // Names a file that was written to, replaced or removed since it was added.
  Status CheckUnchanged() const;

 private:
  static std::optional<FileVersion> VersionAt(const std::string& path);

  std::map<std::string, std::optional<FileVersion>> versions_;
};

}  // namespace ingot

#endif  // INGOT_BASE_FILES_FILE_WATCH_H_
