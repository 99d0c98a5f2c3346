// How many workers to run, and why.

#ifndef INGOT_COMPILER_POOL_SIZING_H_
#define INGOT_COMPILER_POOL_SIZING_H_

#include <cstdint>
#include <optional>
#include <string>

#include "base/status.h"
#include "base/system/limits.h"

namespace ingot {

// The memory set aside for each worker. One is about 100M resident; the rest is room for a large
// kernel and for the parent.
inline constexpr uint64_t kMemoryPerWorker = uint64_t{256} << 20;

struct PoolSize {
  // "2 workers (the cgroup's CPU quota is 2.5)".
  std::string Describe() const;

  int workers = 1;
  std::string reason;
};

// As many workers as both the processors and the memory allow, and at least one.
PoolSize DefaultPoolSize(const Limits& limits);

// The first that is set of `jobs_flag` (the text after -j), INGOT_JOBS and MS_BUILD_PROCESS_NUM,
// or else the default. A count above the default is obeyed, and its reason says so.
Result<PoolSize> ChoosePoolSize(const std::optional<std::string>& jobs_flag,
                                const Limits& limits = FindLimits());

}  // namespace ingot

#endif  // INGOT_COMPILER_POOL_SIZING_H_
