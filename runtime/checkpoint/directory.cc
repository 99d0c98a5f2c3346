#include "runtime/checkpoint/directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <iterator>
#include <thread>
#include <tuple>

#include "base/files/file_access.h"
#include "base/text/join.h"
#include "runtime/comm/outcomes.h"

namespace ingot::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "step-";
constexpr std::string_view kStaging = "replacement";
constexpr std::string_view kMarkName = "shared.mark";
constexpr std::string_view kTopic = "checkpoints";
constexpr std::string_view kSharedAdvice =
    "all ranks must see one checkpoint directory, on a shared file system";

// A run that was killed a moment ago holds its lock until its memory is freed.
constexpr int kLockAttempts = 50;
constexpr std::chrono::milliseconds kLockPause(20);

std::string FolderName(int64_t step) { return std::format("{}{:08}", kPrefix, step); }

std::optional<int64_t> StepOf(std::string_view name) {
  if (!name.starts_with(kPrefix)) return std::nullopt;
  int64_t step = 0;
  std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), step);
  return name == FolderName(step) ? std::optional(step) : std::nullopt;
}

bool TakeLock(const FileDescriptor& directory) {
  for (int attempt = 0; attempt < kLockAttempts; ++attempt) {
    // A file system that has no locks is no reason to refuse the work.
    if (flock(directory.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
    std::this_thread::sleep_for(kLockPause);
  }
  return false;
}

Status SwapFolders(const fs::path& a, const fs::path& b) {
  if (renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0) return {};
  // Network file systems cannot do it in one step.
  const std::string aside = a.string() + ".old";
  if (std::rename(b.c_str(), aside.c_str()) == 0) {
    const bool swapped = std::rename(a.c_str(), b.c_str()) == 0;
    if (std::rename(aside.c_str(), (swapped ? a : b).c_str()) == 0 && swapped) return {};
  }
  return Failed("cannot move '{}': {}", b.string(), std::strerror(errno));
}

// A shard whose name is new takes its access from the manifest.
void CopyFolderAccess(const fs::path& original, const fs::path& folder) {
  const auto copy = [](const fs::path& from, const fs::path& to) {
    CopyAccess(from, FileDescriptor(open(to.c_str(), O_RDONLY | O_CLOEXEC)).get());
  };
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const fs::path namesake = original / entry->path().filename();
    copy(fs::exists(namesake, error) ? namesake : original / kManifestName, entry->path());
  }
  copy(original, folder);
}

}  // namespace

Result<Directory> Directory::Open(const fs::path& path, comm::Membership* writers) {
  Directory directory(path, writers);
  INGOT_RETURN_IF_ERROR(directory.OnFirst([&] { return directory.Lock(); }));
  if (writers != nullptr) INGOT_RETURN_IF_ERROR(directory.CheckShared());
  return directory;
}

Result<Checkpoint> Directory::Peek(const fs::path& path) {
  if (std::error_code ignored; !fs::is_directory(path, ignored)) {
    return BadInput("there is no checkpoint directory '{}'", path.string());
  }
  if (HasManifest(path)) {
    Result<Checkpoint> read = Read(path, Verify::kData);
    if (read.ok()) return read;
    return BadInput("cannot read the checkpoint '{}': {}", path.string(), read.status().message());
  }
  Directory directory(path, nullptr);
  INGOT_ASSIGN_OR_RETURN(Newest newest, directory.FindNewest());
  if (!newest.checkpoint) return BadInput("'{}' holds no checkpoint", path.string());
  if (directory.damaged_.empty()) return *std::move(newest.checkpoint);
  return BadInput(
      "the newest checkpoint in '{}' cannot be used; name '{}' to take the newest that can. After "
      "that one come:\n  {}",
      path.string(), directory.FolderOf(newest.checkpoint->header.step).string(),
      Join(newest.skipped, "\n  "));
}

std::vector<std::string> Directory::FilesIn(const fs::path& path) {
  const Directory directory(path, nullptr);
  std::vector<fs::path> folders = {path};
  if (const Result<std::vector<int64_t>> steps = directory.StepsNewestFirst(); steps.ok()) {
    for (const int64_t step : *steps) folders.push_back(directory.FolderOf(step));
  }
  std::vector<std::string> files;
  for (const fs::path& folder : folders) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      const std::string name = entry->path().filename();
      if (name == kManifestName || IsShardName(name)) files.push_back(entry->path());
    }
  }
  return files;
}

Status Directory::OnFirst(const std::function<Status()>& work) const {
  return comm::ExchangeStatus(writers_, kTopic, is_first() ? work() : Status());
}

Status Directory::Lock() {
  std::error_code error;
  const bool created = fs::create_directories(path_, error);
  lock_ = FileDescriptor(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock_.valid() || access(path_.c_str(), W_OK | X_OK) != 0) {
    return BadInput("cannot keep checkpoints in '{}': {}", path_.string(),
                    error ? error.message() : std::strerror(errno));
  }
  if (!TakeLock(lock_)) {
    return BadInput("another run is using '{}'; end it, or give this one another directory",
                    path_.string());
  }
  // The parent may be one that can be written and not read.
  if (created) std::ignore = SyncPath(path_ / "..");
  return {};
}

// The first writer leaves a mark, which the others must find.
Status Directory::CheckShared() const {
  const fs::path file = path_ / kMarkName;
  const auto leave = [&]() -> Result<std::string> {
    if (!is_first()) return std::string();
    std::string mark = std::to_string(std::chrono::system_clock::now().time_since_epoch().count());
    INGOT_RETURN_IF_ERROR(WriteFile(file, AsBytes(mark)));
    return mark;
  };
  INGOT_ASSIGN_OR_RETURN(const auto marks, comm::ExchangeOutcomes(writers_, kTopic, leave()));
  const Result<std::string> found = ReadFile(file);
  const Status shared = comm::ExchangeStatus(
      writers_, kTopic,
      found.ok() && *found == marks.front()
          ? Status()
          : BadInput("'{}' is another directory here; {}", path_.string(), kSharedAdvice));
  if (std::error_code ignored; is_first()) fs::remove(file, ignored);
  return shared;
}

fs::path Directory::FolderOf(int64_t step) const { return path_ / FolderName(step); }

Result<Directory::Newest> Directory::ReadNewest() {
  Newest newest;
  const auto choose = [&]() -> Result<std::string> {
    if (is_first()) {
      INGOT_ASSIGN_OR_RETURN(newest, FindNewest());
    }
    return newest.checkpoint ? FolderName(newest.checkpoint->header.step) : "";
  };
  INGOT_ASSIGN_OR_RETURN(const auto chosen, comm::ExchangeOutcomes(writers_, kTopic, choose()));
  const auto follow = [&]() -> Status {
    if (is_first() || chosen.front().empty()) return {};
    const fs::path folder = path_ / chosen.front();
    Result<Checkpoint> read = Read(folder, Verify::kShapes);
    if (!read.ok()) {
      return BadInput("cannot resume from '{}': {}; {}", folder.string(), read.status().message(),
                      kSharedAdvice);
    }
    newest.checkpoint = *std::move(read);
    return {};
  };
  INGOT_RETURN_IF_ERROR(comm::ExchangeStatus(writers_, kTopic, follow()));
  return newest;
}

Result<Directory::Newest> Directory::FindNewest() {
  INGOT_ASSIGN_OR_RETURN(const std::vector<int64_t> steps, StepsNewestFirst());
  Newest newest;
  for (const int64_t step : steps) {
    const std::string folder = FolderOf(step);
    if (!HasManifest(folder)) {
      newest.skipped.push_back(
          std::format("'{}', which is half-written: it has no manifest", folder));
      continue;
    }
    Result<Checkpoint> read = Read(folder, Verify::kData);
    if (read.ok() && read->header.step != step)
      read = Failed("it holds step {}", read->header.step);
    if (read.ok()) {
      newest.checkpoint = *std::move(read);
      return newest;
    }
    if (read.status().code() == StatusCode::kBadInput) {
      return read.status().At(std::format("cannot resume from '{}'", folder));
    }
    damaged_.insert(step);
    newest.skipped.push_back(
        std::format("'{}', which is damaged: {}", folder, read.status().message()));
  }
  if (damaged_.empty()) return newest;
  return BadInput(
      "no checkpoint in '{}' is usable; restore one, or name another directory to start afresh. It "
      "has:\n  {}",
      path_.string(), Join(newest.skipped, "\n  "));
}

Result<std::optional<int64_t>> Directory::NewestStep(int64_t last) const {
  const auto find = [&]() -> Result<std::string> {
    if (!is_first()) return std::string();
    INGOT_ASSIGN_OR_RETURN(const std::vector<int64_t> steps, StepsNewestFirst());
    const auto found =
        std::ranges::find_if(steps, [&](int64_t step) { return step <= last && IsUsable(step); });
    return found != steps.end() ? FolderName(*found) : "";
  };
  INGOT_ASSIGN_OR_RETURN(const auto names, comm::ExchangeOutcomes(writers_, kTopic, find()));
  return StepOf(names.front());
}

bool Directory::IsUsable(int64_t step) const {
  return !damaged_.contains(step) && HasManifest(FolderOf(step));
}

Status Directory::Add(const Checkpoint& checkpoint, int64_t keep) {
  INGOT_RETURN_IF_ERROR(Write(checkpoint));
  const Header& header = checkpoint.header;
  return Prune(header.step, header.health.last_healthy_step.value_or(header.step), keep,
               header.best.step);
}

Status Directory::Write(const Checkpoint& checkpoint) {
  const int64_t added = checkpoint.header.step;
  std::error_code ignored;
  // Several writers never add a step that has a whole checkpoint.
  if (writers_ == nullptr && !fs::is_symlink(FolderOf(added), ignored) &&
      Read(FolderOf(added), Verify::kShapes).ok()) {
    if (Status replaced = Replace(checkpoint); !replaced.ok()) {
      return Failed("cannot replace the checkpoint of step {}: {}; it is unharmed", added,
                    replaced.message());
    }
  } else if (Status written = WriteAfresh(checkpoint); !written.ok()) {
    // If a writer is lost, the folder may yet be whole, and the next run will know.
    if (written.code() == StatusCode::kDeadline) return written;
    if (is_first()) std::ignore = Remove(FolderOf(added));
    return Failed("cannot write the checkpoint of step {}: {}; any earlier ones are unharmed",
                  added, written.message());
  }
  damaged_.erase(added);
  return {};
}

Status Directory::Prune(int64_t written, int64_t healthy, int64_t keep, int64_t best) const {
  return OnFirst([&]() -> Status {
    INGOT_ASSIGN_OR_RETURN(const std::vector<int64_t> steps, StepsNewestFirst());
    std::optional<int64_t> healthiest;
    for (const int64_t step : steps) {
      if (step > written || !IsUsable(step)) continue;
      healthiest = step;
      if (step <= healthy) break;
    }
    for (const int64_t step : steps) {
      if (keep > 0) {
        if (step <= written && IsUsable(step)) --keep;
      } else if (step != healthiest && (step != best || best == 0)) {
        INGOT_RETURN_IF_ERROR(Remove(FolderOf(step)));
      }
    }
    return {};
  });
}

Status Directory::WriteAfresh(const Checkpoint& checkpoint) {
  INGOT_RETURN_IF_ERROR(OnFirst([&] { return MakeFolder(checkpoint.header.step); }));
  INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> descriptions,
                         comm::ExchangeOutcomes(writers_, kTopic, WriteOwnShard(checkpoint)));
  return OnFirst([&] { return CommitShards(checkpoint.header, descriptions); });
}

Status Directory::Replace(const Checkpoint& checkpoint) {
  Directory staging(path_ / kStaging, nullptr);
  const fs::path staged = staging.FolderOf(checkpoint.header.step);
  const fs::path folder = FolderOf(checkpoint.header.step);
  std::error_code ignored;
  mkdir(staging.path_.c_str(), S_IRWXU);
  Status status = staging.WriteAfresh(checkpoint);
  if (status.ok()) {
    CopyFolderAccess(folder, staged);
    status = SwapFolders(staged, folder);
  }
  if (status.ok()) std::ignore = SyncPath(path_);
  // What is left of the old folder is the user's.
  if (Remove(staged).ok() && status.ok()) {
    for (fs::directory_iterator entry(staged, ignored), end; entry != end;
         entry.increment(ignored)) {
      fs::rename(entry->path(), folder / entry->path().filename(), ignored);
    }
  }
  fs::remove(staged, ignored);
  fs::remove(staging.path_, ignored);
  return status;
}

Status Directory::MakeFolder(int64_t added) {
  INGOT_ASSIGN_OR_RETURN(const std::vector<int64_t> steps, StepsNewestFirst());
  for (const int64_t step : steps) {
    if (step == added || !HasManifest(FolderOf(step))) {
      INGOT_RETURN_IF_ERROR(Remove(FolderOf(step)));
    }
  }
  const fs::path folder = FolderOf(added);
  std::error_code error;
  if (fs::is_symlink(folder, error) || HasManifest(folder)) {
    return Failed("'{}' is not Ingot's to replace", folder.string());
  }
  fs::create_directory(folder, error);
  if (error) return Failed("cannot create '{}': {}", folder.string(), error.message());
  return {};
}

// Returns a manifest that has only this shard.
Result<std::string> Directory::WriteOwnShard(const Checkpoint& checkpoint) const {
  const fs::path folder = FolderOf(checkpoint.header.step);
  if (std::error_code error; !is_first() && !fs::is_directory(folder, error)) {
    return Failed("there is no '{}'; {}", folder.string(), kSharedAdvice);
  }
  INGOT_ASSIGN_OR_RETURN(Shard shard,
                         WriteShard(folder, writers_ ? writers_->rank() : 0,
                                    writers_ ? writers_->size() : 1, Views(checkpoint.tensors)));
  return FormatManifest({.shards = {std::move(shard)}});
}

Status Directory::CommitShards(const Header& header,
                               std::span<const std::string> descriptions) const {
  const fs::path folder = FolderOf(header.step);
  Manifest manifest{header};
  for (const std::string& description : descriptions) {
    const fs::path file = folder / ShardName(manifest.shards.size(), descriptions.size());
    if (std::error_code error; !fs::exists(file, error)) {
      return Failed("there is no '{}'; {}", file.string(), kSharedAdvice);
    }
    INGOT_ASSIGN_OR_RETURN(Manifest part, ParseManifest(description));
    std::ranges::move(part.shards, std::back_inserter(manifest.shards));
  }
  return Commit(folder, manifest);
}

Result<std::vector<int64_t>> Directory::StepsNewestFirst() const {
  std::vector<int64_t> steps;
  std::error_code error;
  for (fs::directory_iterator entry(path_, error), end; entry != end; entry.increment(error)) {
    std::error_code ignored;
    const std::optional<int64_t> step = StepOf(entry->path().filename().string());
    if (step && entry->is_directory(ignored)) steps.push_back(*step);
  }
  if (error) return Failed("cannot list '{}': {}", path_.string(), error.message());
  std::ranges::sort(steps, std::greater());
  return steps;
}

}  // namespace ingot::checkpoint
