// The errors that UCC only logs. A message that fails counts as delivered in UCC 1.8, and if it was
// the last that a collective waited for, the collective reports success with a wrong result.

#ifndef INGOT_RUNTIME_COMM_UCC_LOG_H_
#define INGOT_RUNTIME_COMM_UCC_LOG_H_

#include <cstdint>

namespace ingot::comm {

// Call it once UCC has read its configuration. From then on errors are counted, and shown only if
// UCC_LOG_LEVEL asks for more than errors.
void WatchUccLog();

int64_t LoggedUccErrors();

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_UCC_LOG_H_
