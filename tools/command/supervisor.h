// Runs this command as several local ranks, and speaks for them all.

#ifndef INGOT_TOOLS_COMMAND_SUPERVISOR_H_
#define INGOT_TOOLS_COMMAND_SUPERVISOR_H_

#include "base/status.h"
#include "runtime/comm/control/member.h"
#include "tools/command/cluster_options.h"

namespace ingot {

// The ranks share this process's standard streams, so rank 0 prints the result itself. The error is
// the root cause of the last attempt's failure. No rank outlives the call, or this process.
Status Supervise(int ranks, const ClusterOptions& options);

// Whether this process is such a rank. If so, it prints no error, and tells the supervisor instead.
bool IsSupervised();
void TellSupervisor(const comm::Verdict& failure);

// Asks for the time to make a last save, should the job fail.
void TellSupervisorOfLastSave();

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_SUPERVISOR_H_
