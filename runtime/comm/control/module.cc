#include "runtime/comm/control/module.h"

#include "base/version.h"
#include "runtime/comm/control/coordinator/grpc_member.h"
#include "runtime/comm/control/messaging/grpc_messenger.h"

const ingot::comm::GrpcModule* ingot_grpc_module() {
  static const ingot::comm::GrpcModule kModule = {
      .version = ingot::kVersion,
      .create_member = ingot::comm::CreateGrpcMember,
      .create_messenger = ingot::comm::CreateGrpcMessenger,
  };
  return &kModule;
}
