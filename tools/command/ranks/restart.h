// Starting again after a loss. A fresh process has nothing left of the last attempt: no thread in a
// kernel, and no transport that waits for the dead.

#ifndef INGOT_TOOLS_COMMAND_RANKS_RESTART_H_
#define INGOT_TOOLS_COMMAND_RANKS_RESTART_H_

#include <set>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/system/process.h"
#include "runtime/comm/control/member.h"

namespace ingot {

// Tells a process how many attempts went before it.
inline constexpr char kRestartsVariable[] = "INGOT_RESTARTS";
int RestartsSoFar();

// Whether another attempt is to follow `verdict`. If so, says so on standard error.
bool AnnounceRestart(const comm::Verdict& verdict, int restarts, int max_restarts);

// The path of this program, and its arguments.
Result<std::vector<std::string>> OwnCommand();

// The environment and the descriptors that this process has now, before libraries add their own.
class StartingPoint {
 public:
  StartingPoint();

  // Executes this command anew from there. The process keeps its id, so a launcher notices nothing.
  // Returns only if it fails.
  Status ExecuteAgain() const;

 private:
  Variables variables_;
  std::set<int> descriptors_;
};

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_RANKS_RESTART_H_
