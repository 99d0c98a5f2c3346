// gRPC's servers and channels, set up the same way for every service: where they listen, and the
// mutual TLS by which both ends prove that they belong to the job.

#ifndef INGOT_RUNTIME_COMM_CONTROL_TRANSPORT_H_
#define INGOT_RUNTIME_COMM_CONTROL_TRANSPORT_H_

#include <grpcpp/grpcpp.h>

#include <memory>
#include <utility>

#include "base/status.h"
#include "runtime/comm/control/address.h"
#include "runtime/comm/control/job_identity.h"
#include "runtime/comm/control/member.h"

namespace ingot::comm {

// A client always presents the job's identity. So does a server, unless the user names an authority
// and gives it a certificate of its own.
class Transport {
 public:
  static Result<Transport> Create(const Security& security);

  // Listens on loopback alone if `address` is there or the job `is_on_one_host`, and otherwise on
  // all interfaces. Each of the service's calls must begin with Admit.
  Result<std::unique_ptr<grpc::Server>> StartServer(grpc::Service& service, const Address& address,
                                                    bool is_on_one_host) const;
  grpc::Status Admit(const grpc::ServerContextBase& call) const;

  // Shares nothing with earlier channels, so it connects at once however often they have failed.
  std::shared_ptr<grpc::Channel> OpenChannel(const Address& address, bool is_on_one_host) const;

  // Why a call to `address` failed: bad input if it would fail again, and otherwise kDeadline.
  Status ExplainFailure(const grpc::Status& failure, const Address& address) const;

 private:
  Transport(Security security, JobIdentity identity)
      : security_(std::move(security)), identity_(std::move(identity)) {}

  bool has_authority() const { return !security_.authority.empty(); }
  std::shared_ptr<grpc::ServerCredentials> ServerCredentials() const;
  Status WrongToken(const Address& address) const;

  // Without this, gRPC would stop and start its threads between two tries to connect. It must not
  // last until the process exits, since gRPC waits two seconds there for its users to go.
  std::shared_ptr<grpc::internal::GrpcLibrary> library_ =
      std::make_shared<grpc::internal::GrpcLibrary>();
  Security security_;
  JobIdentity identity_;
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_TRANSPORT_H_
