// The life of a process as one rank of a job.

#ifndef INGOT_TOOLS_COMMAND_RANK_PROCESS_H_
#define INGOT_TOOLS_COMMAND_RANK_PROCESS_H_

#include <functional>
#include <memory>
#include <string>

#include "base/status.h"
#include "runtime/comm/control/member.h"
#include "runtime/comm/membership.h"
#include "tools/command/cluster_options.h"

namespace ingot {

struct Rank {
  std::shared_ptr<comm::Membership> membership;  // Null on one device.
  int cpus = 1;  // This rank's part of the cores: the default for --threads.
};

// Joins the job at `place`, calls `body`, and waits for the other ranks to finish. An error with
// kDeadline from `body` stands for an orderly stop, and waits for them too.
//
// Returns only if all succeed. Once the job fails, whatever `body` is doing, the process says why
// and exits, or executes itself again if a rank was lost and `options` allow another attempt.
std::string BeRank(const comm::Place& place, const ClusterOptions& options,
                   const std::function<Result<std::string>(const Rank& rank)>& body);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_RANK_PROCESS_H_
