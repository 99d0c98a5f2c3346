// A process's connections to its peers, for processes that come and go as they please.

#ifndef INGOT_RUNTIME_COMM_CONTROL_MESSAGING_MESSENGER_H_
#define INGOT_RUNTIME_COMM_CONTROL_MESSAGING_MESSENGER_H_

#include <cstdint>
#include <optional>
#include <string>

#include "base/status.h"
#include "base/text/units.h"
#include "formats/tensors/tensor.h"
#include "runtime/comm/control/address.h"

namespace ingot::comm {

// No two connections of a messenger ever have the same id.
using ConnectionId = int64_t;

struct WireMessage {
  std::string head;  // Never empty.
  SharedBytes body;  // Of any size.
};

struct Received {
  ConnectionId connection = 0;
  // An error is the end of the connection: kDeadline for a loss, and bad input if connecting again
  // would end the same way.
  Result<WireMessage> message;
};

// A connection carries messages both ways, in order. Threads of the messenger's own move them and
// keep up a heartbeat, so a connection ends when its peer dies or falls silent, and never because
// either side is busy. Only Next waits.
class Messenger {
 public:
  // Closes all connections.
  virtual ~Messenger() = default;

  // A connection that a peer opens shows itself by its first message.
  virtual Status Listen(const Address& address) = 0;
  virtual ConnectionId Connect(const Address& address) = 0;

  // These two do nothing to a connection that has ended. After Disconnect nothing more arrives from
  // the connection, and messages that are still on their way out may be lost.
  virtual void Send(ConnectionId connection, WireMessage message) = 0;
  virtual void Disconnect(ConnectionId connection) = 0;

  virtual std::optional<Received> Next(Seconds at_most) = 0;

  // Whether the last few heartbeats have come.
  virtual bool IsResponsive(ConnectionId connection) = 0;
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_MESSAGING_MESSENGER_H_
