// Lets the host's program attend to other things during a long call, or stop the call.

#ifndef INGOT_RUNTIME_POLLER_H_
#define INGOT_RUNTIME_POLLER_H_

#include "base/status.h"

namespace ingot {

class Poller {
 public:
  virtual ~Poller() = default;

  // Is called very often, on the caller's thread, at points where no other thread works for the
  // call and no state or parameter has changed. An error ends the call.
  virtual Status Poll() = 0;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_POLLER_H_
