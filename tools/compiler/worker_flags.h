// The flags and variables that govern a worker, which `compile`, `tune` and `replay` share.

#ifndef INGOT_TOOLS_COMPILER_WORKER_FLAGS_H_
#define INGOT_TOOLS_COMPILER_WORKER_FLAGS_H_

#include <CLI/CLI.hpp>
#include <optional>
#include <string>

#include "base/status.h"
#include "compiler/pool/pool.h"

namespace ingot {

struct WorkerFlags {
  std::optional<std::string> timeout;
  std::optional<std::string> memory;
};

void AddWorkerFlags(CLI::App& command, WorkerFlags& flags);

// Options for a pool of one worker, with no cache.
Result<PoolOptions> ParseWorkerFlags(const WorkerFlags& flags);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_WORKER_FLAGS_H_
