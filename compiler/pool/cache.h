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
  uint64_t capacity = uint64_t{512} << 20;  // Past this, the entries longest unused are removed.
};

// The directory is the first that is set of `directory_flag` (the text after --cache-dir),
// INGOT_CACHE_DIR, $XDG_CACHE_HOME/ingot/kernels and ~/.cache/ingot/kernels. INGOT_CACHE_SIZE sets
// the capacity.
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

struct CacheUsage {
  int64_t entries = 0;
  uint64_t bytes = 0;
};

// A directory that does not exist is an empty cache.
Result<CacheUsage> MeasureCache(const std::string& directory);

// Removes the cache's entries, and no other file. Returns what it removed.
Result<CacheUsage> ClearCache(const std::string& directory);

// Whether entries could be stored in `directory`, and if not, why. Creates nothing.
Status CheckCacheWritable(const std::string& directory);

}  // namespace ingot

#endif  // INGOT_COMPILER_POOL_CACHE_H_
