// From the flags of training with parameter servers to their values.

#ifndef INGOT_TOOLS_COMMAND_TRAIN_SERVER_OPTIONS_H_
#define INGOT_TOOLS_COMMAND_TRAIN_SERVER_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "base/status.h"
#include "runtime/job/launch/options.h"
#include "runtime/train/servers/roles.h"

namespace ingot {

struct ServerFlags {
  std::optional<std::string> addresses;
  std::optional<int64_t> index;  // None for a worker.
  std::optional<int64_t> staleness;
  std::optional<int64_t> first_workers;
  bool is_evaluator = false;  // A role of TF_CONFIG's, which leaves nothing to do.
};

// Without --servers, TF_CONFIG may name them, and give this process its role.
Result<ServerFlags> WithTfConfig(ServerFlags flags);

// `flags` has addresses.
Result<train::servers::Options> MakeServerOptions(const ServerFlags& flags,
                                                  const job::GivenOptions& cluster);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_TRAIN_SERVER_OPTIONS_H_
