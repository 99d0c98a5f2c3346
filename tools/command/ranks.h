// Gives a bundle the ranks that it is compiled for.

#ifndef INGOT_TOOLS_COMMAND_RANKS_H_
#define INGOT_TOOLS_COMMAND_RANKS_H_

#include <functional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "tools/command/rank_process.h"
#include "tools/command/subcommands.h"

namespace ingot {

// Calls `body` once for each rank, with a bundle that has no rank selected yet, and returns rank
// 0's text. For one device, that is a plain call. For several, this process is one rank if a
// launcher says so (see BeRank), and otherwise the supervisor of them all.
Result<std::string> OnEachRank(
    const RunFlags& flags, std::string_view subcommand,
    const std::function<Result<std::string>(Bundle bundle, const Rank& rank)>& body);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_RANKS_H_
