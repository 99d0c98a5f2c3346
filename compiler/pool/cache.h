// Results kept on disk under the hash of what produced them.
//
// Any number of processes share a cache with no lock: an entry appears whole or not at all, never
// changes, and is checked when read. Whatever is wrong with an entry, it is a miss.

#ifndef INGOT_COMPILER_POOL_CACHE_H_
#define INGOT_COMPILER_POOL_CACHE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace ingot {

struct CacheOptions {
  std::string directory;
  // Past these, the entries longest unused are removed.
  uint64_t capacity = uint64_t{512} << 20;
  uint64_t bundle_capacity = uint64_t{8} << 30;
};

// The directory is the first that is set of `directory_flag` (the text after --cache-dir),
// INGOT_CACHE_DIR, $XDG_CACHE_HOME/ingot/kernels and ~/.cache/ingot/kernels. INGOT_CACHE_SIZE and
// INGOT_BUNDLE_CACHE_SIZE set the capacities.
Result<CacheOptions> ChooseCacheOptions(const std::optional<std::string>& directory_flag);

class Cache {
 public:
  // `identity` is all that a result depends on besides its request; see BuildIdentity.
  Cache(CacheOptions options, std::string_view identity);

  std::optional<std::string> Find(std::string_view request) const;
  Status Store(std::string_view request, std::string_view result);

 private:
  std::string KeyOf(std::string_view request) const;
  std::string PathOf(std::string_view key) const;
  void MakeRoomFor(uint64_t bytes);

  CacheOptions options_;
  std::string identity_;
  uint64_t room_ = 0;  // How much may be stored before the directory is measured again.
};

// Beside the kernels lie whole bundles, and notes on the models that they are from. Those are
// stored and found by python/ingot/_bundle_cache.py, and here only counted and removed.
enum class EntryKind : uint8_t { kKernel, kBundle, kNote };

struct CacheUsage {
  int64_t entries = 0;
  uint64_t bytes = 0;
};

// A directory that does not exist is an empty cache.
Result<CacheUsage> MeasureCache(const std::string& directory, EntryKind kind = EntryKind::kKernel);

// Removes the cache's entries, and no other file. Returns what it removed.
Result<CacheUsage> ClearCache(const std::string& directory, EntryKind kind = EntryKind::kKernel);

// Removes the entries longest unused until the rest fit `capacity`, and first any that does not fit
// by itself. Returns what it removed.
Result<CacheUsage> TrimCache(const std::string& directory, EntryKind kind, uint64_t capacity);

// Whether entries could be stored in `directory`, and if not, why. Creates nothing.
Status CheckCacheWritable(const std::string& directory);

}  // namespace ingot

#endif  // INGOT_COMPILER_POOL_CACHE_H_
