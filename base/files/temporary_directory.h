// A private folder for files that do not outlive the process.

#ifndef INGOT_BASE_FILES_TEMPORARY_DIRECTORY_H_
#define INGOT_BASE_FILES_TEMPORARY_DIRECTORY_H_

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"

namespace ingot {

// Lies under TMPDIR, and is removed with all that it holds.
class TemporaryDirectory {
 public:
  static Result<TemporaryDirectory> Create() {
    std::error_code error;
    std::string path = std::filesystem::temp_directory_path(error) / "ingot-XXXXXX";
    if (!error && mkdtemp(path.data()) != nullptr) return TemporaryDirectory(std::move(path));
    return Failed("cannot create a temporary folder: {}; set TMPDIR",
                  error ? error.message() : std::strerror(errno));
  }

  TemporaryDirectory(TemporaryDirectory&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  ~TemporaryDirectory() {
    std::error_code ignored;
    if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
  }

  std::string PathOf(std::string_view name) const { return std::format("{}/{}", path_, name); }

 private:
  explicit TemporaryDirectory(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

}  // namespace ingot

#endif  // INGOT_BASE_FILES_TEMPORARY_DIRECTORY_H_
