// Reads the affinity mask, /proc and the cgroup file systems, versions 1 and 2.

#include "base/system/limits.h"

#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "base/files/file.h"

namespace ingot {
namespace {

// Version 1 spells "no limit" as a number near 2^63.
constexpr uint64_t kNoMemoryLimit = uint64_t{1} << 62;

// Empty if unreadable, which sets no limit.
std::string ReadKernelFile(const std::string& path) {
  Result<std::string> text = ReadFile(path);
  return text.ok() ? *std::move(text) : std::string();
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

bool ListHas(std::string_view comma_separated, std::string_view item) {
  return std::ranges::count(Split(comma_separated, ','), item) > 0;
}

// Absent for "max" and "-1", the two spellings of "no limit".
std::optional<uint64_t> LeadingNumber(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  uint64_t number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ec != std::errc()) return std::nullopt;
  return number;
}

// The number after `key` in a file of "key number" lines.
std::optional<uint64_t> NumberAfter(std::string_view text, std::string_view key) {
  for (const std::string_view line : Split(text, '\n')) {
    if (line.substr(0, line.find(' ')) == key) return LeadingNumber(line.substr(key.size()));
  }
  return std::nullopt;
}

// mountinfo writes a space, tab, newline or backslash in a path as three octal digits.
std::string UnescapeMountPath(std::string_view text) {
  std::string path;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 3 < text.size()) {
      path += static_cast<char>(((text[i + 1] - '0') << 6) | ((text[i + 2] - '0') << 3) |
                                (text[i + 3] - '0'));
      i += 3;
    } else {
      path += text[i];
    }
  }
  return path;
}

// Where one controller's limits on this process are written.
struct Cgroup {
  int version = 0;
  std::string path;                  // Within the hierarchy.
  std::vector<std::string> folders;  // The group's own, then each visible ancestor's.
};

// On a host that mounts both versions, a version 1 line that names the controller wins.
Cgroup FindMembership(const std::string& root, std::string_view controller) {
  Cgroup group;
  const std::string memberships = ReadKernelFile(root + "/proc/self/cgroup");
  for (const std::string_view line : Split(memberships, '\n')) {
    const std::vector<std::string_view> fields = Split(line, ':');  // id:controllers:path
    if (fields.size() < 3) continue;
    const std::string path(fields[2].begin(), line.end());
    if (ListHas(fields[1], controller)) return {.version = 1, .path = path, .folders = {}};
    if (fields[0] == "0") group = {.version = 2, .path = path, .folders = {}};
  }
  return group;
}

Cgroup FindCgroup(const std::string& root, std::string_view controller) {
  Cgroup group = FindMembership(root, controller);
  if (!group.path.starts_with('/')) return group;
  const std::string mounts = ReadKernelFile(root + "/proc/self/mountinfo");
  for (const std::string_view line : Split(mounts, '\n')) {
    // id parent device subtree mount-point options [tags...] - type source type-options
    const std::vector<std::string_view> fields = Split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    const bool holds_controller = group.version == 2
                                      ? type == "cgroup2"
                                      : type == "cgroup" && ListHas(fields.back(), controller);
    if (!holds_controller) continue;

    // A container is often given only its own part of the hierarchy.
    const std::string subtree = fields[3] == "/" ? "" : UnescapeMountPath(fields[3]);
    if (!(group.path + '/').starts_with(subtree + '/')) continue;
    const std::string top = root + UnescapeMountPath(fields[4]);
    std::string below = group.path == "/" ? "" : group.path.substr(subtree.size());
    for (; !below.empty(); below.resize(below.rfind('/'))) group.folders.push_back(top + below);
    group.folders.push_back(top);
    break;
  }
  return group;
}

std::optional<double> ReadCpuQuota(const std::string& folder, int version) {
  std::optional<uint64_t> quota;
  std::optional<uint64_t> period;
  if (version == 2) {
    const std::string both = ReadKernelFile(folder + "/cpu.max");
    quota = LeadingNumber(both);
    period = LeadingNumber(Split(both, ' ').back());
  } else {
    quota = LeadingNumber(ReadKernelFile(folder + "/cpu.cfs_quota_us"));
    period = LeadingNumber(ReadKernelFile(folder + "/cpu.cfs_period_us"));
  }
  if (!quota || !period || *period == 0) return std::nullopt;
  return static_cast<double>(*quota) / static_cast<double>(*period);
}

// memory.high throttles rather than kills, which for a process that waits on it is no better.
uint64_t ReadMemoryLimit(const std::string& folder, int version) {
  const auto limit = [&](const char* file) {
    return LeadingNumber(ReadKernelFile(folder + file)).value_or(kNoMemoryLimit);
  };
  return version == 2 ? std::min(limit("/memory.max"), limit("/memory.high"))
                      : limit("/memory.limit_in_bytes");
}

// What the group is charged for, less the file cache that the kernel drops on demand.
uint64_t ReadMemoryInUse(const std::string& folder, int version) {
  const char* const usage_file = version == 2 ? "/memory.current" : "/memory.usage_in_bytes";
  const uint64_t charged = LeadingNumber(ReadKernelFile(folder + usage_file)).value_or(0);
  const std::string statistics = ReadKernelFile(folder + "/memory.stat");
  const std::string prefix = version == 2 ? "" : "total_";
  const uint64_t cache = NumberAfter(statistics, prefix + "active_file").value_or(0) +
                         NumberAfter(statistics, prefix + "inactive_file").value_or(0);
  return charged - std::min(charged, cache);
}

template <typename T>
void LowerTo(std::optional<T>& bound, T value) {
  bound = std::min(bound.value_or(value), value);
}

Limits FindCpuLimits(const std::string& root, int affinity_cpus) {
  Limits limits;
  limits.affinity_cpus = affinity_cpus;
  const Cgroup group = FindCgroup(root, "cpu");
  for (const std::string& folder : group.folders) {
    if (const std::optional<double> quota = ReadCpuQuota(folder, group.version)) {
      LowerTo(limits.cpu_quota, *quota);
      limits.cpu_quota_version = group.version;
    }
  }
  return limits;
}

void AddMemoryLimits(const std::string& root, Limits& limits) {
  if (const auto kibibytes = NumberAfter(ReadKernelFile(root + "/proc/meminfo"), "MemAvailable:")) {
    limits.memory_available = *kibibytes * 1024;
  }
  const Cgroup group = FindCgroup(root, "memory");
  for (const std::string& folder : group.folders) {
    const uint64_t limit = ReadMemoryLimit(folder, group.version);
    if (limit >= kNoMemoryLimit) continue;
    LowerTo(limits.memory_limit, limit);
    limits.memory_limit_version = group.version;
    const uint64_t in_use = ReadMemoryInUse(folder, group.version);
    LowerTo(limits.memory_available, limit - std::min(limit, in_use));
  }
}

int AffinityCpus() {
  // One cpu_set_t holds 1024 processors, and the kernel refuses a mask narrower than its own.
  for (size_t sets = 1; sets <= 64; sets *= 2) {
    std::vector<cpu_set_t> mask(sets);
    const size_t bytes = sets * sizeof(cpu_set_t);
    if (sched_getaffinity(0, bytes, mask.data()) == 0) return CPU_COUNT_S(bytes, mask.data());
    if (errno != EINVAL) break;
  }
  return 1;
}

}  // namespace

int Limits::cpus() const {
  const double allowed = std::min<double>(affinity_cpus, cpu_quota.value_or(affinity_cpus));
  return std::max(1, static_cast<int>(allowed));
}

Limits FindLimits() { return FindLimitsUnder("", AffinityCpus()); }

Limits FindLimitsUnder(const std::string& root, int affinity_cpus) {
  Limits limits = FindCpuLimits(root, affinity_cpus);
  AddMemoryLimits(root, limits);
  return limits;
}

int AvailableCpus() { return FindCpuLimits("", AffinityCpus()).cpus(); }

}  // namespace ingot
