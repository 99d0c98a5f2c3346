// An entry is the file KEY.kernel, which holds a checksum and then the result. Its modification
// time is when it was last used.
//
// Entries are machine code that ends up in bundles, so one that another user could have written is
// a miss. The key covers the user, so that those who share a directory do not replace each other's.

#include "compiler/pool/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <format>
#include <tuple>
#include <utility>
#include <vector>

#include "base/files/private_file.h"
#include "base/hash.h"
#include "base/option.h"
#include "base/text/units.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigestLength = 2 * sizeof(Digest);

struct Entry {
  fs::path path;
  uint64_t bytes;
  std::chrono::nanoseconds used_at;
};

// It covers the key too, so that an entry under the wrong name is a miss.
std::string Checksum(std::string_view key, std::string_view result) {
  return Hash(Hash(result).Hex().append(key)).Hex();
}

std::string_view SuffixOf(EntryKind kind) {
  constexpr auto kSuffixes = std::to_array<std::string_view>({".kernel", ".bundle", ".note"});
  return kSuffixes[static_cast<size_t>(kind)];
}

bool IsEntryName(std::string_view name, EntryKind kind) {
  return name.find_first_not_of("0123456789abcdef") == kDigestLength &&
         name.substr(kDigestLength) == SuffixOf(kind);
}

// A process that has mapped a bundle would take a new time of modification for a write.
std::chrono::nanoseconds LastUse(const struct stat& status, EntryKind kind) {
  const timespec time = kind == EntryKind::kKernel ? status.st_mtim : status.st_atim;
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

Result<std::vector<Entry>> ListEntries(const std::string& directory, EntryKind kind) {
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(directory, error); file != fs::directory_iterator();
       file.increment(error)) {
    struct stat status{};
    if (IsEntryName(file->path().filename().native(), kind) &&
        lstat(file->path().c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      entries.push_back({.path = file->path(),
                         .bytes = static_cast<uint64_t>(status.st_size),
                         .used_at = LastUse(status, kind)});
    }
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return BadInput("cannot read the cache '{}': {}", directory, error.message());
  }
  return entries;
}

CacheUsage UsageOf(const std::vector<Entry>& entries) {
  CacheUsage usage{.entries = std::ssize(entries)};
  for (const Entry& entry : entries) usage.bytes += entry.bytes;
  return usage;
}

std::string DefaultDirectory() {
  if (const auto directory = EnvironmentVariable("INGOT_CACHE_DIR")) return *directory;
  if (const auto caches = EnvironmentVariable("XDG_CACHE_HOME")) return *caches + "/ingot/kernels";
  // With no home this lies under the root, and a compile warns if it cannot write there.
  return EnvironmentVariable("HOME").value_or("") + "/.cache/ingot/kernels";
}

}  // namespace

Result<CacheOptions> ChooseCacheOptions(const std::optional<std::string>& directory_flag) {
  if (directory_flag == "")
    return BadInput("{}: expected a directory, got ''", Option("cache-dir"));
  CacheOptions options{.directory = directory_flag.value_or(DefaultDirectory())};
  if (const std::optional<std::string> size = EnvironmentVariable("INGOT_CACHE_SIZE")) {
    INGOT_ASSIGN_OR_RETURN(options.capacity, ParseSize(*size, "INGOT_CACHE_SIZE"));
  }
  if (const std::optional<std::string> size = EnvironmentVariable("INGOT_BUNDLE_CACHE_SIZE")) {
    INGOT_ASSIGN_OR_RETURN(options.bundle_capacity, ParseSize(*size, "INGOT_BUNDLE_CACHE_SIZE"));
  }
  return options;
}

Cache::Cache(CacheOptions options, std::string_view identity)
    : options_(std::move(options)),
      identity_(Hash(std::format("{} {}", geteuid(), identity)).Hex()) {}

std::optional<std::string> Cache::Find(std::string_view request) const {
  const std::string key = KeyOf(request);
  const Result<std::string> entry = ReadPrivateFile(PathOf(key));
  if (!entry.ok() || entry->size() < kDigestLength) return std::nullopt;
  std::string result = entry->substr(kDigestLength);
  if (!entry->starts_with(Checksum(key, result))) return std::nullopt;
  utimensat(AT_FDCWD, PathOf(key).c_str(), nullptr, 0);  // A read-only cache refuses, harmlessly.
  return result;
}

Status Cache::Store(std::string_view request, std::string_view result) {
  const std::string key = KeyOf(request);
  const std::string entry = Checksum(key, result).append(result);
  if (entry.size() > options_.capacity) return {};
  MakeRoomFor(entry.size());
  return WritePrivateFile(PathOf(key), entry, IfPresent::kReplace);
}

std::string Cache::KeyOf(std::string_view request) const {
  return Hash(identity_ + Hash(request).Hex()).Hex();
}

std::string Cache::PathOf(std::string_view key) const {
  return std::format("{}/{}{}", options_.directory, key, SuffixOf(EntryKind::kKernel));
}

// Listing the directory is slow, so each listing frees a tenth of the capacity for the stores that
// follow. Processes that store at the same time can each overshoot by that tenth.
void Cache::MakeRoomFor(uint64_t bytes) {
  if (bytes > room_) {
    room_ = std::max(bytes, options_.capacity / 10);
    std::ignore = TrimCache(options_.directory, EntryKind::kKernel, options_.capacity - room_);
  }
  room_ -= bytes;
}

Result<CacheUsage> MeasureCache(const std::string& directory, EntryKind kind) {
  INGOT_ASSIGN_OR_RETURN(const std::vector<Entry> entries, ListEntries(directory, kind));
  return UsageOf(entries);
}

Result<CacheUsage> ClearCache(const std::string& directory, EntryKind kind) {
  INGOT_ASSIGN_OR_RETURN(const std::vector<Entry> entries, ListEntries(directory, kind));
  for (const Entry& entry : entries) {
    if (unlink(entry.path.c_str()) != 0 && errno != ENOENT) {
      return Failed("cannot remove '{}': {}", entry.path.string(), std::strerror(errno));
    }
  }
  return UsageOf(entries);
}

Result<CacheUsage> TrimCache(const std::string& directory, EntryKind kind, uint64_t capacity) {
  INGOT_ASSIGN_OR_RETURN(std::vector<Entry> entries, ListEntries(directory, kind));
  std::ranges::sort(entries, {}, [&](const Entry& entry) {
    return std::pair(entry.bytes <= capacity, entry.used_at);
  });
  uint64_t held = UsageOf(entries).bytes;
  CacheUsage removed;
  for (const Entry& oldest : entries) {
    if (held <= capacity) break;
    held -= oldest.bytes;
    // In a shared directory, another user's entries may be out of reach.
    if (unlink(oldest.path.c_str()) != 0) continue;
    ++removed.entries;
    removed.bytes += oldest.bytes;
  }
  return removed;
}

Status CheckCacheWritable(const std::string& directory) {
  // A directory that is missing would be made in its nearest ancestor that exists.
  std::error_code error;
  for (fs::path place = fs::absolute(directory, error);; place = place.parent_path()) {
    if (access((place / ".").c_str(), W_OK | X_OK) == 0) return {};
    if (errno != ENOENT || !place.has_relative_path()) {
      return Failed("cannot write to '{}': {}", place.string(), std::strerror(errno));
    }
  }
}

}  // namespace ingot
