// The threads and the device, as a user names them or as the environment does.

#ifndef INGOT_RUNTIME_SETTINGS_H_
#define INGOT_RUNTIME_SETTINGS_H_

#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "runtime/model.h"

namespace ingot {

// INGOT_THREADS, or else one for each of `cpus`.
Result<int> DefaultThreads(int cpus);

std::optional<int> ParseGpu(const std::string& text);

// What `text` names, or else INGOT_DEVICE, if either is set. An error calls the first `source`.
Result<std::optional<DeviceChoice>> NamedDevice(const std::optional<std::string>& text,
                                                std::string_view source);

}  // namespace ingot

#endif  // INGOT_RUNTIME_SETTINGS_H_
