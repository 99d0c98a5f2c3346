// Loads libingot_grpc.so, which a job on one device never needs.

#ifndef INGOT_RUNTIME_COMM_CONTROL_LOADER_H_
#define INGOT_RUNTIME_COMM_CONTROL_LOADER_H_

#include "base/status.h"
#include "runtime/comm/control/module.h"
#include "runtime/module_loader.h"

namespace ingot::comm {

inline Result<const GrpcModule*> LoadGrpcModule() {
  return LoadModule<GrpcModule>("grpc", "several ranks need Ingot's gRPC module");
}

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_LOADER_H_
