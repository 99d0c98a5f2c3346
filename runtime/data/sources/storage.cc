#include "runtime/data/sources/storage.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/files/file_version.h"
#include "base/text/units.h"

namespace ingot::data {
namespace {

constexpr size_t kBlockBytes = 256 << 10;
constexpr size_t kTailBytes = 4 << 20;

Status ReadAt(const FileDescriptor& file, uint64_t offset, std::span<std::byte> to) {
  while (!to.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(file.get(), to.data(), to.size(), offset));
    if (count < 0) return Failed("cannot read it: {}", std::strerror(errno));
    if (count == 0) return BadInput("the file has shrunk since it was opened");
    to = to.subspan(count);
    offset += count;
  }
  return {};
}

FileDescriptor OpenToRead(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  return FileDescriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

class File final : public Storage {
 public:
  File(std::string path, FileDescriptor kept, FileVersion version)
      : path_(std::move(path)), kept_(std::move(kept)), version_(version) {}

  Status Read(uint64_t offset, std::span<std::byte> to) const override {
    if (kept_.valid()) return ReadFrom(kept_, offset, to);
    const FileDescriptor file = OpenToRead(path_);
    if (!file.valid()) return Failed("cannot open the file again: {}", std::strerror(errno));
    return ReadFrom(file, offset, to);
  }

 private:
  // The places of the records are those of the version that was opened.
  Status ReadFrom(const FileDescriptor& file, uint64_t offset, std::span<std::byte> to) const {
    INGOT_RETURN_IF_ERROR(ReadAt(file, offset, to));
    if (version_.IsCurrent(file)) return {};
    return BadInput("the file has changed since it was opened; start again to use the new data");
  }

  std::string path_;
  FileDescriptor kept_;
  FileVersion version_;
};

// /tmp is often memory, where /var/tmp is a disk.
std::string ScratchFolder() {
  return EnvironmentVariable("TMPDIR").value_or(access("/var/tmp", W_OK) == 0 ? "/var/tmp"
                                                                              : "/tmp");
}

FileDescriptor CreateNamelessFile() {
  std::string path = ScratchFolder() + "/ingot-XXXXXX";
  FileDescriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (file.valid()) unlink(path.c_str());
  return file;
}

}  // namespace

Result<Extent> Extent::OfFile(const std::string& path, bool keep_open) {
  FileDescriptor file = OpenToRead(path);
  struct stat status{};
  if (!file.valid() || fstat(file.get(), &status) != 0) {
    return BadInput("cannot read it: {}", std::strerror(errno));
  }
  if (S_ISDIR(status.st_mode)) return BadInput("it is a directory; name its files with a glob");
  if (!S_ISREG(status.st_mode)) return BadInput("it is not a regular file");
  return Extent{std::make_shared<File>(path, keep_open ? std::move(file) : FileDescriptor(),
                                       FileVersion(status)),
                0, static_cast<uint64_t>(status.st_size)};
}

Result<Bytes> Extent::Read(uint64_t at, uint64_t most, std::vector<std::byte>& buffer) const {
  const uint64_t length = std::min(most, size - at);
  if (buffer.size() < length) buffer.resize(length);
  INGOT_RETURN_IF_ERROR(Read(at, std::span(buffer).first(length)));
  return Bytes(buffer).first(length);
}

Status Extent::ForEachBlock(const Consumer& consume) const {
  std::vector<std::byte> buffer;
  for (uint64_t at = 0; at < size; at += kBlockBytes) {
    INGOT_ASSIGN_OR_RETURN(const Bytes block, Read(at, kBlockBytes, buffer));
    INGOT_RETURN_IF_ERROR(consume(block));
  }
  return {};
}

Status Scratch::Append(Bytes bytes) {
  if (!tail_.empty() && tail_.size() + bytes.size() > kTailBytes) {
    if (!file_.valid()) file_ = CreateNamelessFile();
    if (!file_.valid() || !file_.WriteAll(tail_)) {
      const std::string cause = std::strerror(errno);
      return Failed("cannot write a temporary file in '{}': {}; set TMPDIR to a folder with room",
                    ScratchFolder(), cause);
    }
    written_ += tail_.size();
    tail_.clear();
  }
  tail_.insert(tail_.end(), bytes.begin(), bytes.end());
  return {};
}

Status Scratch::Read(uint64_t offset, std::span<std::byte> to) const {
  const size_t on_disk = std::min<uint64_t>(to.size(), written_ - std::min(offset, written_));
  if (on_disk < to.size()) {
    std::memcpy(&to[on_disk], &tail_[offset + on_disk - written_], to.size() - on_disk);
  }
  return ReadAt(file_, offset, to.first(on_disk));
}

}  // namespace ingot::data
