// A rank's side of the control service. Rank 0's also runs the coordinator, and calls it as any
// other does.

#ifndef INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_GRPC_MEMBER_H_
#define INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_GRPC_MEMBER_H_

#include <memory>

#include "runtime/comm/control/member.h"

namespace ingot::comm {

Result<std::unique_ptr<Member>> CreateGrpcMember(MemberOptions options);

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_GRPC_MEMBER_H_
