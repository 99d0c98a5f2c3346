// Runs a bundle for several devices as a user would: `ingot run` starts and supervises its ranks.

#ifndef INGOT_TOOLS_COMPILER_VERIFY_RUN_ON_RANKS_H_
#define INGOT_TOOLS_COMPILER_VERIFY_RUN_ON_RANKS_H_

#include <span>
#include <vector>

#include "formats/tensors/tensor.h"
#include "tools/command/subcommands.h"

namespace ingot {

// Makes a call for each set of inputs, and gives the outputs of the last.
Result<std::vector<Tensor>> RunOnRanks(const RunFlags& flags,
                                       std::span<const std::vector<Tensor>> calls);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_VERIFY_RUN_ON_RANKS_H_
