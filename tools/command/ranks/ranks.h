// Gives a subcommand the ranks that its bundle is compiled for.

#ifndef INGOT_TOOLS_COMMAND_RANKS_RANKS_H_
#define INGOT_TOOLS_COMMAND_RANKS_RANKS_H_

#include <functional>
#include <string>

#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "runtime/job/launch/options.h"
#include "runtime/job/rank.h"

namespace ingot {

using RankBody = std::function<Result<std::string>(Bundle bundle, const job::Rank& rank)>;

// Calls `body` once for each rank, and returns rank 0's text. For one device, that is a plain call.
// For several, this process is one rank if a launcher says so, and otherwise runs the command again
// as each of them.
//
// A launcher may well start independent runs of a bundle for one device. With `trains` that is
// refused, since they would share their checkpoints.
Result<std::string> OnEachRank(Bundle bundle, const job::GivenOptions& given, bool trains,
                               const RankBody& body);

// Whether this process is a rank that another has started. If so, it prints no error, and tells its
// supervisor instead.
bool IsSupervised();

// Makes such a process die with its supervisor. It comes before any other work.
void FollowSupervisor();

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_RANKS_RANKS_H_
