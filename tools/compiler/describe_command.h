// `ingot describe`.

#ifndef INGOT_TOOLS_COMPILER_DESCRIBE_COMMAND_H_
#define INGOT_TOOLS_COMPILER_DESCRIBE_COMMAND_H_

#include <CLI/CLI.hpp>
#include <string>

#include "base/status.h"

namespace ingot {

struct DescribeFlags {
  std::string path;
  bool json = false;
};

// Adds the subcommand to `app`, whose parsing then fills `flags`.
CLI::App* AddDescribeCommand(CLI::App& app, DescribeFlags& flags);

// Returns the text for standard output.
Result<std::string> RunDescribeCommand(const DescribeFlags& flags);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_DESCRIBE_COMMAND_H_
