// Turns SIGTERM and SIGINT into a request to stop at a good moment.

#ifndef INGOT_TOOLS_COMMAND_STOP_SIGNALS_H_
#define INGOT_TOOLS_COMMAND_STOP_SIGNALS_H_

#include <string_view>

#include "base/status.h"

namespace ingot {

// A signal that follows the first by a second or more ends the process at once, with status 3.
void CatchStopSignals();

// "SIGTERM", "SIGINT", or empty if neither has come.
std::string_view StopSignal();
// Zero if neither has.
int StopSignalNumber();
// An error once one has, for work that has nothing to save.
Status CheckStopSignal();

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_STOP_SIGNALS_H_
