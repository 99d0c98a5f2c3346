// A free port, held until a server takes it.

#ifndef INGOT_RUNTIME_COMM_CONTROL_RESERVED_PORT_H_
#define INGOT_RUNTIME_COMM_CONTROL_RESERVED_PORT_H_

#include "base/files/file.h"
#include "base/status.h"
#include "runtime/comm/control/address.h"

namespace ingot::comm {

// A socket that is bound and does not listen. The kernel hands its port to nobody else, yet lets a
// server that asks for that very port have it, time after time.
struct ReservedPort {
  static Result<ReservedPort> OnLoopback();

  FileDescriptor holder;
  Address address;
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_RESERVED_PORT_H_
