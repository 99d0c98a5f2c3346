// `ingot cache info|trim|clear`.

#ifndef INGOT_TOOLS_COMPILER_CACHE_COMMAND_H_
#define INGOT_TOOLS_COMPILER_CACHE_COMMAND_H_

#include <CLI/CLI.hpp>
#include <optional>
#include <string>

#include "base/status.h"

namespace ingot {

struct CacheFlags {
  std::string action;  // "info", "trim" or "clear".
  std::optional<std::string> directory;
  bool json = false;
};

// Adds the subcommand to `app`, whose parsing then fills `flags`.
CLI::App* AddCacheCommand(CLI::App& app, CacheFlags& flags);

// Returns the text for standard output.
Result<std::string> RunCacheCommand(const CacheFlags& flags);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_CACHE_COMMAND_H_
