// The flags that divide a model among devices, which `compile` and `verify` share.

#ifndef INGOT_TOOLS_COMPILER_PARALLEL_FLAGS_H_
#define INGOT_TOOLS_COMPILER_PARALLEL_FLAGS_H_

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace ingot {

struct ParallelOptions;

struct ParallelFlags {
  std::optional<std::string> devices;
  std::optional<std::string> mesh;
  std::optional<std::string> mode;
  std::vector<std::string> shards;
  std::optional<std::string> strategy;
  std::optional<std::string> strategy_output;
  std::optional<std::string> device_memory;
  bool shard_optimizer = false;
};

void AddParallelFlags(CLI::App& command, ParallelFlags& flags);
Status ParseParallelFlags(const ParallelFlags& flags, bool trains, ParallelOptions& options);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_PARALLEL_FLAGS_H_
