// A messenger whose connections are gRPC calls.

#ifndef INGOT_RUNTIME_COMM_CONTROL_MESSAGING_GRPC_MESSENGER_H_
#define INGOT_RUNTIME_COMM_CONTROL_MESSAGING_GRPC_MESSENGER_H_

#include <memory>

#include "base/text/units.h"
#include "runtime/comm/control/member.h"
#include "runtime/comm/control/messaging/messenger.h"

namespace ingot::comm {

// A peer that is not heard for `silence` is lost.
Result<std::unique_ptr<Messenger>> CreateGrpcMessenger(const Security& security, Seconds silence);

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_MESSAGING_GRPC_MESSENGER_H_
