// `ingot compile`.

#ifndef INGOT_TOOLS_COMPILER_COMPILE_COMMAND_H_
#define INGOT_TOOLS_COMPILER_COMPILE_COMMAND_H_

#include <CLI/CLI.hpp>
#include <optional>
#include <string>

#include "base/status.h"
#include "tools/compiler/model_flags.h"
#include "tools/compiler/parallel_flags.h"
#include "tools/compiler/training_flags.h"
#include "tools/compiler/worker_flags.h"

namespace ingot {

struct CompileFlags {
  ModelFlags model;
  TrainingFlags training;
  ParallelFlags parallel;
  WorkerFlags worker;
  std::string output;
  std::optional<std::string> dump_directory;
  std::optional<std::string> jobs;
  std::optional<std::string> cache_directory;
  std::optional<std::string> tuning_budget;
  std::optional<std::string> kv_cache;
  std::optional<std::string> context;
  bool autotune = false;
  bool no_cache = false;
  bool strict = false;
  bool json = false;
};

// `verify` shares these, which leave out -o.
void AddCompileFlags(CLI::App& command, CompileFlags& flags);
Result<PoolOptions> ParsePoolFlags(const CompileFlags& flags, int workers);
Result<CompileOptions> ParseCompileFlags(const CompileFlags& flags);

// Adds the subcommand to `app`, whose parsing then fills `flags`.
CLI::App* AddCompileCommand(CLI::App& app, CompileFlags& flags);

// Returns the text for standard output.
Result<std::string> RunCompileCommand(const CompileFlags& flags);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_COMPILE_COMMAND_H_
