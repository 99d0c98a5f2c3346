#include "runtime/checkpoint/directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstring>
#include <thread>
#include <tuple>

#include "base/join.h"

namespace ingot::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "step-";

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

bool Lock(const FileDescriptor& directory) {
  for (int attempt = 0; attempt < kLockAttempts; ++attempt) {
    // A file system that has no locks is no reason to refuse the work.
    if (flock(directory.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
    std::this_thread::sleep_for(kLockPause);
  }
  return false;
}

}  // namespace

Result<Directory> Directory::Open(const fs::path& path) {
  std::error_code error;
  const bool created = fs::create_directories(path, error);
  FileDescriptor lock(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock.valid() || access(path.c_str(), W_OK | X_OK) != 0) {
    return BadInput("cannot keep checkpoints in '{}': {}", path.string(),
                    error ? error.message() : std::strerror(errno));
  }
  if (!Lock(lock)) {
    return BadInput("another run is using '{}'; end it, or give this one another directory",
                    path.string());
  }
  // The parent may be one that can be written and not read.
  if (created) std::ignore = SyncPath(path / "..");
  return Directory(path, std::move(lock));
}

fs::path Directory::FolderOf(int64_t step) const { return path_ / FolderName(step); }

Result<Directory::Newest> Directory::ReadNewest() {
  INGOT_ASSIGN_OR_RETURN(const std::vector<int64_t> steps, StepsNewestFirst());
  Newest newest;
  for (const int64_t step : steps) {
    const std::string folder = FolderOf(step);
    if (!HasManifest(folder)) {
      newest.skipped.push_back(
          std::format("'{}', which is half-written: it has no manifest", folder));
      continue;
    }
    Result<Checkpoint> read = Read(folder);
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

Status Directory::Add(const Checkpoint& checkpoint, int64_t keep) {
  const int64_t added = checkpoint.header.step;
  if (const Status written = WriteAfresh(checkpoint); !written.ok()) {
    std::ignore = Remove(FolderOf(added));
    return Failed("cannot write the checkpoint of step {}: {}; any earlier ones are unharmed",
                  added, written.message());
  }
  damaged_.erase(added);
  INGOT_ASSIGN_OR_RETURN(const std::vector<int64_t> steps, StepsNewestFirst());
  for (const int64_t step : steps) {
    if (keep == 0) {
      INGOT_RETURN_IF_ERROR(Remove(FolderOf(step)));
    } else if (step <= added && !damaged_.contains(step) && HasManifest(FolderOf(step))) {
      --keep;
    }
  }
  return {};
}

Status Directory::WriteAfresh(const Checkpoint& checkpoint) {
  INGOT_ASSIGN_OR_RETURN(const std::vector<int64_t> steps, StepsNewestFirst());
  for (const int64_t step : steps) {
    if (step == checkpoint.header.step || !HasManifest(FolderOf(step))) {
      INGOT_RETURN_IF_ERROR(Remove(FolderOf(step)));
    }
  }
  const fs::path folder = FolderOf(checkpoint.header.step);
  std::error_code error;
  if (fs::is_symlink(folder, error) || HasManifest(folder)) {
    return Failed("'{}' is not Ingot's to replace", folder.string());
  }
  fs::create_directory(folder, error);
  if (error) return Failed("cannot create '{}': {}", folder.string(), error.message());
  return Write(folder, checkpoint);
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
