// Reading files, and writing them whole or not at all.

#ifndef INGOT_BASE_FILES_FILE_H_
#define INGOT_BASE_FILES_FILE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"

namespace ingot {

inline std::span<const std::byte> AsBytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}

inline std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Owns a file descriptor. A negative one stands for none.
class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor = -1) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileDescriptor();

  bool valid() const { return descriptor_ >= 0; }
  int get() const { return descriptor_; }

  // Writes all of `bytes`. On failure, returns false and leaves the cause in errno.
  [[nodiscard]] bool WriteAll(std::span<const std::byte> bytes) const;

 private:
  int descriptor_;
};

// A regular file, mapped read-only at a page-aligned address that a move does not change.
class MappedFile {
 public:
  // A path that is missing, unreadable or not a regular file is bad input.
  static Result<MappedFile> Open(const std::string& path);

  MappedFile() = default;
  MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  MappedFile& operator=(MappedFile&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::span<const std::byte> bytes_;
};

// Reads to the end, so it also serves for /proc and for pipes.
Result<std::string> ReadFile(const std::string& path);

// A file that appears at its path on Commit, whole, in place of any that was there. Until then it
// has no name, so not even SIGKILL leaves anything behind; on a file system without O_TMPFILE it
// has a temporary name, which the destructor removes.
//
// A symbolic link is followed. A device or a pipe (/dev/null, /dev/stdout) is written directly.
class AtomicFile {
 public:
  // A path that cannot be created is bad input; later errors, such as a full disk, are failures.
  static Result<AtomicFile> Create(const std::string& path);

  // Whether a file of this name is what a killed writer left behind.
  static bool IsTemporaryName(std::string_view name) {
    return name.starts_with(".ingot-") && name.ends_with(".tmp");
  }

  AtomicFile(AtomicFile&& other) noexcept;
  ~AtomicFile();

  Status Append(std::span<const std::byte> bytes);
  // Replaces bytes that were appended before. A pipe does not allow this.
  Status Overwrite(uint64_t offset, std::span<const std::byte> bytes);
  // The number of bytes appended so far.
  uint64_t size() const { return size_; }
  // Waits until what was appended is on the disk, where it survives a loss of power.
  Status Sync();
  Status Commit();

 private:
  explicit AtomicFile(std::string path) : path_(std::move(path)) {}
  Status WriteError() const;

  std::string path_;
  std::string destination_;  // `path_` with links resolved; empty when writing directly.
  std::string temporary_;    // Empty while the file has no name.
  FileDescriptor descriptor_;
  uint64_t size_ = 0;
};

// Writes `bytes` through an AtomicFile.
Status WriteFile(const std::string& path, std::span<const std::byte> bytes);

// As AtomicFile::Sync, for a file's contents or a directory's names.
Status SyncPath(const std::string& path);

}  // namespace ingot

#endif  // INGOT_BASE_FILES_FILE_H_
