// A switchboard whose lines are gRPC calls.

#ifndef INGOT_RUNTIME_COMM_CONTROL_GRPC_SWITCHBOARD_H_
#define INGOT_RUNTIME_COMM_CONTROL_GRPC_SWITCHBOARD_H_

#include <memory>

#include "base/text/units.h"
#include "runtime/comm/control/member.h"
#include "runtime/comm/control/switchboard.h"

namespace ingot::comm {

// A peer that is not heard for `silence` is lost.
Result<std::unique_ptr<Switchboard>> CreateGrpcSwitchboard(const Security& security,
                                                           Seconds silence);

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_GRPC_SWITCHBOARD_H_
