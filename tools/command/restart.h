// Starting again after a loss. A fresh process has nothing left of the last attempt: no thread in a
// kernel, and no transport that waits for the dead.

#ifndef INGOT_TOOLS_COMMAND_RESTART_H_
#define INGOT_TOOLS_COMMAND_RESTART_H_

#include <set>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/comm/control/member.h"

namespace ingot {

// Tells a process how many attempts went before it.
inline constexpr char kRestartsVariable[] = "INGOT_RESTARTS";
int RestartsSoFar();

// Whether another attempt is to follow `verdict`. If so, says so on standard error.
bool AnnounceRestart(const comm::Verdict& verdict, int restarts, int max_restarts);

// The path of this program, and its arguments.
Result<std::vector<std::string>> OwnCommand();

std::set<int> OpenDescriptors();

// Executes this command anew, under the same process id, so that a launcher notices nothing. Only
// the descriptors in `kept` stay open. Returns only if it fails.
Status ExecuteAgain(const std::set<int>& kept);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_RESTART_H_
