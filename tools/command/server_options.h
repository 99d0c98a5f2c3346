// From the flags of training with parameter servers to their values.

#ifndef INGOT_TOOLS_COMMAND_SERVER_OPTIONS_H_
#define INGOT_TOOLS_COMMAND_SERVER_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "base/status.h"
#include "runtime/train/servers/roles.h"
#include "tools/command/cluster_options.h"

namespace ingot {

struct ServerFlags {
  std::optional<std::string> addresses;
  std::optional<int64_t> index;  // None for a worker.
  int64_t staleness = 0;
  int64_t first_workers = 1;
};

// `flags` has addresses. A server that anyone could join gets a warning on standard error.
Result<train::servers::Options> MakeServerOptions(const ServerFlags& flags,
                                                  const ClusterFlags& cluster);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_SERVER_OPTIONS_H_
