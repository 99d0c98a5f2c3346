#include "runtime/comm/control/transport.h"

#include <absl/log/globals.h>
#include <grpc/grpc.h>

#include <mutex>

#include "base/units.h"

namespace ingot::comm {
namespace {

// The suffix lets the value hold any bytes.
constexpr char kTokenKey[] = "ingot-token-bin";
constexpr int kUnlimited = -1;

void Initialize() {
  static std::once_flag once;
  std::call_once(once, [] {
    // gRPC logs what its callers report better, and every stray byte on a port besides.
    if (!EnvironmentVariable("GRPC_VERBOSITY")) {
      absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
    }
    // Never undone, or gRPC would stop and start its threads between two tries to connect.
    grpc_init();
  });
}

Address Loopback(const Address& address) {
  const bool is_numeric = address.IsLoopback() && address.host != "localhost";
  return is_numeric ? address : Address{kLoopback, address.port};
}

// Takes a time that depends on the length of `given` alone.
bool IsSameSecret(std::string_view given, std::string_view secret) {
  volatile size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size() && !secret.empty(); ++i) {
    difference = difference | static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

}  // namespace

Result<std::unique_ptr<grpc::Server>> StartServer(grpc::Service& service, const Address& address,
                                                  bool is_on_one_host, const Security& security) {
  Initialize();
  const bool has_tls = !security.authority.empty();
  if (has_tls && (security.certificate.empty() || security.key.empty())) {
    return BadInput("with --tls-ca, the process that listens needs --tls-cert and --tls-key");
  }
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs = {{security.key, security.certificate}};

  const Address local =
      is_on_one_host || address.IsLoopback() ? Loopback(address) : Address{"::", address.port};
  grpc::ServerBuilder builder;
  // With SO_REUSEPORT, a second job could take the same port, and half of the first one's ranks.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(kUnlimited);
  builder.AddListeningPort(local.ToString(), has_tls ? grpc::SslServerCredentials(tls)
                                                     : grpc::InsecureServerCredentials());
  builder.RegisterService(&service);
  if (std::unique_ptr<grpc::Server> server = builder.BuildAndStart()) return server;
  return BadInput("cannot listen on {}: the port is in use or not allowed{}", local.ToString(),
                  has_tls ? ", or --tls-key does not fit --tls-cert" : "");
}

std::shared_ptr<grpc::Channel> OpenChannel(const Address& address, bool is_on_one_host,
                                           const Security& security) {
  Initialize();
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetMaxReceiveMessageSize(kUnlimited);
  const Address target = is_on_one_host || address.IsLoopback() ? Loopback(address) : address;

  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::InsecureChannelCredentials();
  if (!security.authority.empty()) {
    credentials = grpc::SslCredentials({.pem_root_certs = security.authority});
    if (target != address) arguments.SetSslTargetNameOverride(address.host);
  }
  // Without the scheme, a host called `unix` would be taken for one.
  return grpc::CreateCustomChannel("dns:///" + target.ToString(), credentials, arguments);
}

void PresentToken(grpc::ClientContext& call, const Security& security) {
  call.AddMetadata(kTokenKey, security.token);
}

grpc::Status Admit(const grpc::ServerContextBase& call, const Security& security) {
  const auto given = call.client_metadata().find(kTokenKey);
  if (given != call.client_metadata().end() &&
      IsSameSecret({given->second.data(), given->second.size()}, security.token)) {
    return grpc::Status::OK;
  }
  return {grpc::StatusCode::UNAUTHENTICATED, "wrong token"};
}

Status ExplainFailure(const grpc::Status& failure, const Address& address) {
  const std::string text = failure.error_message();
  const auto says = [&](std::string_view words) { return text.find(words) != std::string::npos; };
  if (failure.error_code() == grpc::StatusCode::UNAUTHENTICATED) {
    return BadInput(
        "{} refuses this job token; give all of a job's processes the same INGOT_JOB_TOKEN or "
        "--token-file",
        address.ToString());
  }
  if (failure.error_code() == grpc::StatusCode::UNIMPLEMENTED) {
    return BadInput("{} belongs to another service", address.ToString());
  }
  // gRPC gives one code to all failures to connect, so only their text tells them apart.
  if (says("certificate verify failed")) {
    return BadInput("the certificate of {} has expired, or --tls-ca did not sign it",
                    address.ToString());
  }
  if (says("is not in peer certificate")) {
    return BadInput("the certificate of {} is not for '{}'", address.ToString(), address.host);
  }
  if (says("wrong version number")) {
    return BadInput("{} does not speak TLS; give --tls-ca to all of a job's processes or to none",
                    address.ToString());
  }
  if (says("Connection refused")) return {StatusCode::kDeadline, "nothing listens there"};
  if (says("Socket closed") || says("reset by peer")) {
    return {StatusCode::kDeadline, "it hangs up, as it does if it expects TLS"};
  }
  return {StatusCode::kDeadline, text.empty() ? "it hangs up" : text};
}

}  // namespace ingot::comm
