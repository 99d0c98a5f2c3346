// Loads libingot_grpc.so, which a job on one device never needs.

#ifndef INGOT_RUNTIME_COMM_CONTROL_LOADER_H_
#define INGOT_RUNTIME_COMM_CONTROL_LOADER_H_

#include "base/status.h"
#include "runtime/comm/control/module.h"

namespace ingot::comm {

Result<const GrpcModule*> LoadGrpcModule();

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_LOADER_H_
