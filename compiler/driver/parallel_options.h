// What a user says about running on several devices.

#ifndef INGOT_COMPILER_DRIVER_PARALLEL_OPTIONS_H_
#define INGOT_COMPILER_DRIVER_PARALLEL_OPTIONS_H_

#include <optional>
#include <string>
#include <vector>

#include "base/shapes/mesh.h"

namespace ingot {

struct ParallelOptions {
  enum class Mode : uint8_t { kData, kSemiAuto, kAuto };

  bool empty() const { return !mesh && !devices && !device_memory && mode == Mode::kData; }

  Mode mode = Mode::kData;
  // A strategy file may bring a mesh. If `devices` is given too, the two must agree.
  std::optional<Mesh> mesh;
  std::optional<int64_t> devices;
  std::vector<std::string> shards;  // NODE=((2,4),(4,1))
  std::optional<std::string> strategy_file;
  std::optional<std::string> strategy_output;
  std::optional<uint64_t> device_memory;
  bool shard_optimizer = false;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_PARALLEL_OPTIONS_H_
