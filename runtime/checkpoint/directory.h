// A run's checkpoints, each in a folder that is named for its step.

#ifndef INGOT_RUNTIME_CHECKPOINT_DIRECTORY_H_
#define INGOT_RUNTIME_CHECKPOINT_DIRECTORY_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/files/file.h"
#include "base/status.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/comm/membership.h"

namespace ingot::checkpoint {

// Several `writers` may share one, if they make the same calls. All get the same errors. The first
// alone locks the directory, verifies, commits and prunes.
class Directory {
 public:
  // Creates it if need be, and keeps other runs out for as long as the result lives.
  static Result<Directory> Open(const std::filesystem::path& path,
                                comm::Membership* writers = nullptr);

  // The checkpoint at `path`, or the newest within it that was ever whole. If that is damaged, no
  // older one takes its place. It writes and locks nothing.
  static Result<Checkpoint> Peek(const std::filesystem::path& path);

  // The shards and manifests of the checkpoint at `path`, or of all those within it.
  static std::vector<std::string> FilesIn(const std::filesystem::path& path);

  std::filesystem::path FolderOf(int64_t step) const;

  struct Newest {
    std::optional<Checkpoint> checkpoint;
    std::vector<std::string> skipped;  // Each later folder, and what is wrong with it.
  };

  // It is an error if some checkpoints were once whole and none still is.
  Result<Newest> ReadNewest();

  // The newest step up to `last` that has a checkpoint which is not known to be damaged.
  Result<std::optional<int64_t>> NewestStep(int64_t last = INT64_MAX) const;

  // Each writer gives its own tensors, which become one shard. A checkpoint of the same step stays
  // until the new one is on the disk.
  Status Write(const Checkpoint& checkpoint);

  // Removes the checkpoints before the last `keep` up to step `written`, except for the newest one
  // up to step `healthy`, or the oldest if all are later, and for that of step `best`.
  Status Prune(int64_t written, int64_t healthy, int64_t keep, int64_t best = 0) const;

  // Writes, and then prunes by the checkpoint's own health.
  Status Add(const Checkpoint& checkpoint, int64_t keep);

 private:
  Directory(std::filesystem::path path, comm::Membership* writers)
      : path_(std::move(path)), writers_(writers) {}

  bool is_first() const { return writers_ == nullptr || writers_->rank() == 0; }
  // Does `work` on the first writer alone, and tells all how it went.
  Status OnFirst(const std::function<Status()>& work) const;

  Status Lock();
  Status CheckShared() const;
  Result<Newest> FindNewest();
  Result<std::vector<int64_t>> StepsNewestFirst() const;
  Status WriteAfresh(const Checkpoint& checkpoint);
  Status Replace(const Checkpoint& checkpoint);
  Status MakeFolder(int64_t added);
  Result<std::string> WriteOwnShard(const Checkpoint& checkpoint) const;
  Status CommitShards(const Header& header, std::span<const std::string> descriptions) const;
  bool IsUsable(int64_t step) const;

  std::filesystem::path path_;
  comm::Membership* writers_;
  FileDescriptor lock_;
  std::set<int64_t> damaged_;  // These do not count among those that are kept.
};

}  // namespace ingot::checkpoint

#endif  // INGOT_RUNTIME_CHECKPOINT_DIRECTORY_H_
