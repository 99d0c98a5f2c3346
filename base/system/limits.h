// The processors and memory that this process may really use, which in a container are far fewer
// than the host has.

#ifndef INGOT_BASE_SYSTEM_LIMITS_H_
#define INGOT_BASE_SYSTEM_LIMITS_H_

#include <cstdint>
#include <optional>
#include <string>

namespace ingot {

struct Limits {
  // The processors in the affinity mask, which reflects `taskset` and cpusets but no quota.
  int affinity_cpus = 1;

  // The smallest CPU quota and memory limit of this process's cgroup and its ancestors, and the
  // cgroup version, 1 or 2, that each comes from. The version of an absent limit is 0.
  std::optional<double> cpu_quota;
  int cpu_quota_version = 0;
  std::optional<uint64_t> memory_limit;
  int memory_limit_version = 0;

  // The bytes that can still be allocated, on the host and within every cgroup limit. File cache
  // counts as free. Absent where /proc is.
  std::optional<uint64_t> memory_available;

  // How many threads can run all the time; at least one. A fractional quota rounds down, because
  // the kernel stalls the whole group once the quota is spent.
  int cpus() const;
};

// This process's limits. A file that is missing or unreadable sets no limit.
Limits FindLimits();

// The limits that the `proc` and `sys` folders under `root` describe.
Limits FindLimitsUnder(const std::string& root, int affinity_cpus);

// The default number of threads: FindLimits().cpus(), without the cost of looking at memory.
int AvailableCpus();

}  // namespace ingot

#endif  // INGOT_BASE_SYSTEM_LIMITS_H_
