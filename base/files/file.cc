#include "base/files/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <random>

#include "base/files/file_access.h"

namespace ingot {
namespace {

Status ReadError(const std::string& path) {
  return BadInput("cannot read '{}': {}", path, std::strerror(errno));
}

// A hidden name in the same directory, so that a rename stays within one file system.
std::string TemporaryNameBeside(const std::filesystem::path& path) {
  std::random_device random;
  return path.parent_path() / std::format(".ingot-{:08x}{:08x}.tmp", random(), random());
}

// A new file in the directory of `path`. If it cannot do without a name, `name` gets that.
FileDescriptor OpenBeside(const std::filesystem::path& path, mode_t mode, std::string& name) {
  // Commit needs /proc to give the file a name.
  if (access("/proc/self/fd", X_OK) == 0) {
    FileDescriptor nameless(
        open(path.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
    if (nameless.valid()) return nameless;
  }
  name = TemporaryNameBeside(path);
  return FileDescriptor(open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
}

// EINVAL comes from what has nothing to wait for, such as a pipe.
bool Synced(const FileDescriptor& descriptor) {
  return TEMP_FAILURE_RETRY(fsync(descriptor.get())) == 0 || errno == EINVAL;
}

}  // namespace

FileDescriptor::~FileDescriptor() {
  if (valid()) close(descriptor_);
}

bool FileDescriptor::WriteAll(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor_, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes = bytes.subspan(written);
  }
  return true;
}

Result<MappedFile> MappedFile::Open(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const FileDescriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!descriptor.valid() || fstat(descriptor.get(), &status) != 0) return ReadError(path);
  if (!S_ISREG(status.st_mode)) {
    return BadInput("cannot read '{}': it is {}", path,
                    S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
  }
  MappedFile file;
  if (status.st_size == 0) return file;
  const auto size = static_cast<size_t>(status.st_size);
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor.get(), 0);
  if (address == MAP_FAILED) return Failed("cannot map '{}': {}", path, std::strerror(errno));
  file.bytes_ = {static_cast<const std::byte*>(address), size};
  return file;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

Result<std::string> ReadFile(const std::string& path) {
  const FileDescriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!descriptor.valid()) return ReadError(path);
  std::string contents;
  std::array<char, 1 << 16> block;
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor.get(), block.data(), block.size()));
    if (count < 0) return ReadError(path);
    if (count == 0) return contents;
    contents.append(block.data(), count);
  }
}

Result<AtomicFile> AtomicFile::Create(const std::string& path) {
  namespace fs = std::filesystem;
  if (path.empty()) return BadInput("cannot write a file with an empty name");
  AtomicFile file(path);
  std::error_code error;
  const fs::file_status existing = fs::status(path, error);
  if (fs::exists(existing) && !fs::is_regular_file(existing)) {
    file.descriptor_ = FileDescriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    const bool replaces = fs::exists(existing);
    const fs::path destination = replaces ? fs::canonical(path, error) : fs::absolute(path, error);
    if (error) return BadInput("cannot write '{}': {}", path, error.message());
    if (IsWriteProtected(destination)) {
      return BadInput(
          "cannot write '{}': it is write-protected; remove it, make it writable or choose another "
          "path",
          path);
    }
    file.destination_ = destination;
    // A replacement admits nobody else until it has the access of the file that it replaces.
    file.descriptor_ = OpenBeside(destination, replaces ? 0600 : 0666, file.temporary_);
    if (replaces && file.descriptor_.valid()) CopyAccess(destination, file.descriptor_.get());
  }
  if (file.descriptor_.valid()) return file;
  const bool disk_full = errno == ENOSPC || errno == EDQUOT;
  return Status(disk_full ? StatusCode::kFailed : StatusCode::kBadInput,
                file.WriteError().message());
}

AtomicFile::AtomicFile(AtomicFile&& other) noexcept
    : path_(std::move(other.path_)),
      destination_(std::move(other.destination_)),
      temporary_(std::exchange(other.temporary_, {})),
      descriptor_(std::move(other.descriptor_)),
      size_(other.size_) {}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

Status AtomicFile::Append(std::span<const std::byte> bytes) {
  if (!descriptor_.WriteAll(bytes)) return WriteError();
  size_ += bytes.size();
  return {};
}

Status AtomicFile::Overwrite(uint64_t offset, std::span<const std::byte> bytes) {
  const bool written = lseek(descriptor_.get(), static_cast<off_t>(offset), SEEK_SET) >= 0 &&
                       descriptor_.WriteAll(bytes) && lseek(descriptor_.get(), 0, SEEK_END) >= 0;
  return written ? Status() : WriteError();
}

Status AtomicFile::Sync() { return Synced(descriptor_) ? Status() : WriteError(); }

Status AtomicFile::Commit() {
  if (destination_.empty()) return {};
  if (temporary_.empty()) {
    const std::string self = std::format("/proc/self/fd/{}", descriptor_.get());
    const auto link_as = [&](const std::string& name) {
      return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    };
    if (link_as(destination_)) return {};
    // Only a rename can replace a file.
    temporary_ = TemporaryNameBeside(destination_);
    if (!link_as(temporary_)) return WriteError();
  }
  // Network file systems report a full disk as late as this.
  if (close(dup(descriptor_.get())) != 0) return WriteError();
  if (std::rename(temporary_.c_str(), destination_.c_str()) != 0) return WriteError();
  temporary_.clear();
  return {};
}

Status AtomicFile::WriteError() const {
  return Failed("cannot write '{}': {}", path_, std::strerror(errno));
}

Status WriteFile(const std::string& path, std::span<const std::byte> bytes) {
  INGOT_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  INGOT_RETURN_IF_ERROR(file.Append(bytes));
  return file.Commit();
}

Status SyncPath(const std::string& path) {
  const FileDescriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (descriptor.valid() && Synced(descriptor)) return {};
  return Failed("cannot write '{}' to the disk: {}", path, std::strerror(errno));
}

}  // namespace ingot
