// A run's checkpoints, each in a folder that is named for its step.

#ifndef INGOT_RUNTIME_CHECKPOINT_DIRECTORY_H_
#define INGOT_RUNTIME_CHECKPOINT_DIRECTORY_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/file.h"
#include "base/status.h"
#include "runtime/checkpoint/checkpoint.h"

namespace ingot::checkpoint {

class Directory {
 public:
  // Creates it if need be, and keeps other runs out for as long as the result lives.
  static Result<Directory> Open(const std::filesystem::path& path);

  std::filesystem::path FolderOf(int64_t step) const;

  struct Newest {
    std::optional<Checkpoint> checkpoint;
    std::vector<std::string> skipped;  // Each later folder, and what is wrong with it.
  };

  // It is an error if some checkpoints were once whole and none still is.
  Result<Newest> ReadNewest();

  // Only once the new one is on the disk, removes those before the last `keep`.
  Status Add(const Checkpoint& checkpoint, int64_t keep);

 private:
  Directory(std::filesystem::path path, FileDescriptor lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  Result<std::vector<int64_t>> StepsNewestFirst() const;
  Status WriteAfresh(const Checkpoint& checkpoint);

  std::filesystem::path path_;
  FileDescriptor lock_;
  std::set<int64_t> damaged_;  // These do not count among those that are kept.
};

}  // namespace ingot::checkpoint

#endif  // INGOT_RUNTIME_CHECKPOINT_DIRECTORY_H_
