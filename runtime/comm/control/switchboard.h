// A process's lines to its peers, for processes that come and go as they please.

#ifndef INGOT_RUNTIME_COMM_CONTROL_SWITCHBOARD_H_
#define INGOT_RUNTIME_COMM_CONTROL_SWITCHBOARD_H_

#include <cstdint>
#include <optional>
#include <string>

#include "base/status.h"
#include "base/text/units.h"
#include "formats/tensors/tensor.h"
#include "runtime/comm/control/address.h"

namespace ingot::comm {

// No two lines of a switchboard ever have the same.
using LineId = int64_t;

struct Letter {
  std::string head;  // Never empty.
  SharedBytes body;  // Of any size.
};

struct Arrival {
  LineId line = 0;
  // An error is the end of the line: kDeadline for a loss, and bad input if dialling again would
  // end the same way.
  Result<Letter> letter;
};

// A line carries letters both ways, in order. Threads of the switchboard's own move them and keep
// up a heartbeat, so a line ends when its peer dies or falls silent, and never because either side
// is busy. Only Next waits.
class Switchboard {
 public:
  // Hangs up all lines.
  virtual ~Switchboard() = default;

  // A line that a peer opens shows itself by its first letter.
  virtual Status Listen(const Address& address) = 0;
  virtual LineId Dial(const Address& address) = 0;

  // These two do nothing to a line that has ended. After HangUp nothing more arrives from the line,
  // and letters that are still on their way out may be lost.
  virtual void Send(LineId line, Letter letter) = 0;
  virtual void HangUp(LineId line) = 0;

  virtual std::optional<Arrival> Next(Seconds at_most) = 0;

  // Whether the last few heartbeats have come.
  virtual bool IsLively(LineId line) = 0;
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_SWITCHBOARD_H_
