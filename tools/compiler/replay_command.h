// `ingot replay`.

#ifndef INGOT_TOOLS_COMPILER_REPLAY_COMMAND_H_
#define INGOT_TOOLS_COMPILER_REPLAY_COMMAND_H_

#include <CLI/CLI.hpp>
#include <optional>
#include <string>

#include "base/status.h"
#include "tools/compiler/worker_flags.h"

namespace ingot {

struct ReplayFlags {
  std::string path;
  WorkerFlags worker;
  std::optional<std::string> emit;  // "mlir" or "assembly".
  bool json = false;
};

// Adds the subcommand to `app`, whose parsing then fills `flags`.
CLI::App* AddReplayCommand(CLI::App& app, ReplayFlags& flags);

// Returns the text for standard output.
Result<std::string> RunReplayCommand(const ReplayFlags& flags);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_REPLAY_COMMAND_H_
