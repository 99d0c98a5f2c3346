// The edge between the core runtime and libingot_grpc.so. C++ types cross it, so both sides must
// come from one build.

#ifndef INGOT_RUNTIME_COMM_CONTROL_MODULE_H_
#define INGOT_RUNTIME_COMM_CONTROL_MODULE_H_

#include <memory>
#include <string_view>

#include "runtime/comm/control/member.h"
#include "runtime/comm/control/messaging/messenger.h"

namespace ingot::comm {

struct GrpcModule {
  std::string_view version;  // Ingot's.

  Result<std::unique_ptr<Member>> (*create_member)(MemberOptions options);
  Result<std::unique_ptr<Messenger>> (*create_messenger)(const Security& security, Seconds silence);
};

}  // namespace ingot::comm

extern "C" const ingot::comm::GrpcModule* ingot_grpc_module();

#endif  // INGOT_RUNTIME_COMM_CONTROL_MODULE_H_
