// `ingot compile`.

#ifndef INGOT_TOOLS_COMPILER_COMPILE_COMMAND_H_
#define INGOT_TOOLS_COMPILER_COMPILE_COMMAND_H_

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace ingot {

struct CompileFlags {
  std::string model;
  std::string output;
  std::vector<std::string> targets;
  std::vector<std::string> dims;      // NAME=SIZE or NAME=MIN..MAX
  std::vector<std::string> shapes;    // NAME=SIZE,SIZE,...
  std::vector<std::string> bindings;  // NAME=FILE.npy
  int level = 1;
  std::optional<std::string> dump_directory;
  std::optional<std::string> jobs;
  std::optional<std::string> cache_directory;
  bool no_cache = false;
  bool strict = false;
  bool json = false;
};

// Adds the subcommand to `app`, whose parsing then fills `flags`.
CLI::App* AddCompileCommand(CLI::App& app, CompileFlags& flags);

// Returns the text for standard output.
Result<std::string> RunCompileCommand(const CompileFlags& flags);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_COMPILE_COMMAND_H_
