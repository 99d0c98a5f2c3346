// `ingot verify`.

#ifndef INGOT_TOOLS_COMPILER_VERIFY_VERIFY_COMMAND_H_
#define INGOT_TOOLS_COMPILER_VERIFY_VERIFY_COMMAND_H_

#include <CLI/CLI.hpp>
#include <optional>
#include <string>

#include "base/status.h"
#include "tools/command/subcommands.h"
#include "tools/compiler/compile_command.h"

namespace ingot {

struct VerifyFlags {
  CompileFlags compile;
  RunFlags run;
  std::optional<double> relative_tolerance;
  double absolute_tolerance = 0;
};

// Adds the subcommand to `app`, whose parsing then fills `flags`.
CLI::App* AddVerifyCommand(CLI::App& app, VerifyFlags& flags);

// Returns the text for standard output. On a mismatch it prints that itself, and returns an error.
Result<std::string> RunVerifyCommand(const VerifyFlags& flags);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_VERIFY_VERIFY_COMMAND_H_
