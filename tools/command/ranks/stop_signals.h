// Turns SIGTERM, SIGINT, SIGHUP and their like into a request to stop at a good moment.

#ifndef INGOT_TOOLS_COMMAND_RANKS_STOP_SIGNALS_H_
#define INGOT_TOOLS_COMMAND_RANKS_STOP_SIGNALS_H_

#include <string_view>

#include "base/status.h"

namespace ingot {

// A SIGTERM or SIGINT that follows the first signal by a second or more ends the process at once,
// with status 3.
void CatchStopSignals();

// Its name, such as "SIGTERM". Empty if none has come.
std::string_view StopSignal();
// Zero if none has.
int StopSignalNumber();
// An error once one has, for work that has nothing to save.
Status CheckStopSignal();

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_RANKS_STOP_SIGNALS_H_
