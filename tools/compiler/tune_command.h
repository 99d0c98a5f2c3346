// `ingot tune jobs`.

#ifndef INGOT_TOOLS_COMPILER_TUNE_COMMAND_H_
#define INGOT_TOOLS_COMPILER_TUNE_COMMAND_H_

#include <CLI/CLI.hpp>
#include <string>

#include "base/status.h"
#include "tools/compiler/model_flags.h"
#include "tools/compiler/worker_flags.h"

namespace ingot {

struct TuneFlags {
  ModelFlags model;
  WorkerFlags worker;
  std::string rounds = "3";
  bool json = false;
};

// Adds the subcommand to `app`, whose parsing then fills `flags`.
CLI::App* AddTuneCommand(CLI::App& app, TuneFlags& flags);

// Returns the text for standard output.
Result<std::string> RunTuneCommand(const TuneFlags& flags);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_TUNE_COMMAND_H_
