#include "runtime/settings.h"

#include <algorithm>

#include "base/text/integer.h"
#include "base/text/units.h"
#include "runtime/cpu/thread_pool.h"

namespace ingot {

Result<int> DefaultThreads(int cpus) {
  if (const std::optional<std::string> variable = EnvironmentVariable("INGOT_THREADS")) {
    return ParseCount(*variable, "INGOT_THREADS", ThreadPool::kMaxThreads);
  }
  return std::min(cpus, ThreadPool::kMaxThreads);
}

std::optional<int> ParseGpu(const std::string& text) {
  const std::optional<int> gpu = ParseInteger<int>(text);
  return gpu && *gpu >= 0 ? gpu : std::nullopt;
}

Result<std::optional<DeviceChoice>> NamedDevice(const std::optional<std::string>& text,
                                                std::string_view source) {
  const std::optional<std::string> name = text ? text : EnvironmentVariable("INGOT_DEVICE");
  if (!name) return std::optional<DeviceChoice>();
  if (*name == "cpu") return DeviceChoice{DeviceChoice::Kind::kCpu};
  if (const std::optional<int> gpu = ParseGpu(*name)) {
    return DeviceChoice{DeviceChoice::Kind::kGpu, *gpu};
  }
  return BadInput("{} takes a GPU's number or 'cpu', not '{}'", text ? source : "INGOT_DEVICE",
                  *name);
}

}  // namespace ingot
