// Tells whether a file has been written to, by its size and its time of modification.

#ifndef INGOT_BASE_FILES_FILE_VERSION_H_
#define INGOT_BASE_FILES_FILE_VERSION_H_

#include <sys/stat.h>

#include <cstdint>

#include "base/files/file.h"

namespace ingot {

class FileVersion {
 public:
  FileVersion() = default;
  explicit FileVersion(const struct stat& status)
      : size_(status.st_size),
        seconds_(status.st_mtim.tv_sec),
        nanoseconds_(status.st_mtim.tv_nsec) {}

  uint64_t size() const { return size_; }

  bool IsCurrent(const FileDescriptor& file) const {
    struct stat status{};
    return fstat(file.get(), &status) == 0 && FileVersion(status) == *this;
  }

  bool operator==(const FileVersion&) const = default;

 private:
  uint64_t size_ = 0;
  int64_t seconds_ = 0;
  int64_t nanoseconds_ = 0;
};

}  // namespace ingot

#endif  // INGOT_BASE_FILES_FILE_VERSION_H_
