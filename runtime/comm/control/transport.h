// gRPC's servers and channels, set up the same way for every service: where they listen, TLS, and
// the job's token.

#ifndef INGOT_RUNTIME_COMM_CONTROL_TRANSPORT_H_
#define INGOT_RUNTIME_COMM_CONTROL_TRANSPORT_H_

#include <grpcpp/grpcpp.h>

#include <memory>

#include "base/status.h"
#include "runtime/comm/control/address.h"
#include "runtime/comm/control/member.h"

namespace ingot::comm {

// Listens on loopback alone if `address` is there or the job `is_on_one_host`, and otherwise on all
// interfaces. Each of the service's calls must begin with Admit.
Result<std::unique_ptr<grpc::Server>> StartServer(grpc::Service& service, const Address& address,
                                                  bool is_on_one_host, const Security& security);

// Shares nothing with earlier channels, so it connects at once however often they have failed.
std::shared_ptr<grpc::Channel> OpenChannel(const Address& address, bool is_on_one_host,
                                           const Security& security);

void PresentToken(grpc::ClientContext& call, const Security& security);
grpc::Status Admit(const grpc::ServerContextBase& call, const Security& security);

// Why a call to `address` failed: bad input if it would fail again, and otherwise kDeadline.
Status ExplainFailure(const grpc::Status& failure, const Address& address);

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_TRANSPORT_H_
