// Bytes that may be far too many to hold. They are read, not mapped, so they never count as the
// process's memory, and a file that shrinks gives an error and no SIGBUS.

#ifndef INGOT_RUNTIME_DATA_SOURCES_STORAGE_H_
#define INGOT_RUNTIME_DATA_SOURCES_STORAGE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/files/file.h"
#include "base/status.h"

namespace ingot::data {

using Bytes = std::span<const std::byte>;
using Consumer = std::function<Status(Bytes)>;

class Storage {
 public:
  virtual ~Storage() = default;
  // Several threads may read at once.
  virtual Status Read(uint64_t offset, std::span<std::byte> to) const = 0;
};

struct Extent {
  // Unless `keep_open`, the file takes a descriptor only during each read.
  static Result<Extent> OfFile(const std::string& path, bool keep_open);

  Status Read(uint64_t at, std::span<std::byte> to) const { return storage->Read(offset + at, to); }
  // Up to `most` bytes, which `buffer` then holds.
  Result<Bytes> Read(uint64_t at, uint64_t most, std::vector<std::byte>& buffer) const;
  Status ForEachBlock(const Consumer& consume) const;
  Extent Slice(uint64_t at, uint64_t length) const { return {storage, offset + at, length}; }

  std::shared_ptr<const Storage> storage;
  uint64_t offset = 0;
  uint64_t size = 0;
};

// Holds what opening a file makes of it: an index, or the unpacked contents. All but the last few
// megabytes lie in a temporary file with no name.
class Scratch final : public Storage, public std::enable_shared_from_this<Scratch> {
 public:
  Status Append(Bytes bytes);
  uint64_t size() const { return written_ + tail_.size(); }
  // What has been appended since `size()` was `start`.
  Extent Since(uint64_t start) const { return {shared_from_this(), start, size() - start}; }

  Status Read(uint64_t offset, std::span<std::byte> to) const override;

 private:
  FileDescriptor file_;
  uint64_t written_ = 0;
  std::vector<std::byte> tail_;
};

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_SOURCES_STORAGE_H_
