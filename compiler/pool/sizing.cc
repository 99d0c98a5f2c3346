// The worker count is the tightest of the limits, unless the user names one.

#include "compiler/pool/sizing.h"

#include <algorithm>
#include <format>
#include <string_view>

#include "base/text/units.h"

namespace ingot {
namespace {

constexpr int kMostWorkers = 4096;

Result<PoolSize> RequestedPoolSize(std::string_view text, std::string_view source,
                                   const PoolSize& fitting) {
  INGOT_ASSIGN_OR_RETURN(const int workers, ParseCount(text, source, kMostWorkers));
  std::string reason = std::format("set by {}", source);
  if (workers > fitting.workers) {
    reason += std::format("; the default is {}, as {}", fitting.workers, fitting.reason);
  }
  return PoolSize{.workers = workers, .reason = reason};
}

}  // namespace

std::string PoolSize::Describe() const {
  return std::format("{} ({})", FormatCount(workers, "worker"), reason);
}

PoolSize DefaultPoolSize(const Limits& limits) {
  const int cpus = limits.cpus();
  if (limits.memory_available) {
    const uint64_t fitting = std::max<uint64_t>(1, *limits.memory_available / kMemoryPerWorker);
    if (fitting < static_cast<uint64_t>(cpus)) {
      return {.workers = static_cast<int>(fitting),
              .reason =
                  std::format("{} of memory is available, and a worker is allowed {}",
                              FormatSize(*limits.memory_available), FormatSize(kMemoryPerWorker))};
    }
  }
  if (limits.cpu_quota && cpus < limits.affinity_cpus) {
    return {.workers = cpus,
            .reason = std::format("the cgroup's CPU quota is {:.4g}", *limits.cpu_quota)};
  }
  return {.workers = cpus, .reason = "this process may run on " + FormatCount(cpus, "CPU")};
}

Result<PoolSize> ChoosePoolSize(const std::optional<std::string>& jobs_flag, const Limits& limits) {
  PoolSize fitting = DefaultPoolSize(limits);
  if (jobs_flag) return RequestedPoolSize(*jobs_flag, "-j", fitting);
  for (const char* const variable : {"INGOT_JOBS", "MS_BUILD_PROCESS_NUM"}) {
    if (const std::optional<std::string> text = EnvironmentVariable(variable)) {
      return RequestedPoolSize(*text, variable, fitting);
    }
  }
  return fitting;
}

}  // namespace ingot
