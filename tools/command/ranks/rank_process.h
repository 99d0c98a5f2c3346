// What the command does when the job that it is a rank of fails: it saves what it can, and then
// exits or starts again.

#ifndef INGOT_TOOLS_COMMAND_RANKS_RANK_PROCESS_H_
#define INGOT_TOOLS_COMMAND_RANKS_RANK_PROCESS_H_

#include <functional>

#include "base/status.h"
#include "runtime/comm/control/member.h"
#include "runtime/job/rank.h"

namespace ingot {

// As job::RunRank, but it returns only if all ranks succeed. Once the job fails, whatever `body` is
// doing, the process says why and exits, or executes itself again if a rank was lost and
// `max_restarts` allows another attempt.
void BeRank(comm::MemberOptions member, int max_restarts,
            const std::function<Status(const job::Rank& rank)>& body);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_RANKS_RANK_PROCESS_H_
