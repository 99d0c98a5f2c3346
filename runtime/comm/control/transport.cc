#include "runtime/comm/control/transport.h"

#include <absl/log/globals.h>
#include <grpc/event_engine/event_engine.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security_constants.h>
#include <openssl/crypto.h>

#include <mutex>
#include <vector>

#include "base/option.h"
#include "base/text/units.h"

namespace ingot::comm {
namespace {

constexpr int kUnlimited = -1;

void SetUpGrpc() {
  static std::once_flag once;
  std::call_once(once, [] {
    // gRPC logs what its callers report better, and every stray byte on a port besides.
    if (!EnvironmentVariable("GRPC_VERBOSITY")) {
      absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
    }
    // gRPC does not wait for its threads to end, and one that ends while OpenSSL cleans up at exit
    // frees memory twice. So OpenSSL is told not to clean up. That comes too late in a program that
    // has used OpenSSL already, so the engine that owns the threads is also kept for good.
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
    namespace engine = grpc_event_engine::experimental;
    engine::SetDefaultEventEngine(engine::GetDefaultEventEngine());
  });
}

Address Loopback(const Address& address) {
  const bool is_numeric = address.IsLoopback() && address.host != "localhost";
  return is_numeric ? address : Address{kLoopback, address.port};
}

}  // namespace

Result<Transport> Transport::Create(const Security& security) {
  SetUpGrpc();
  INGOT_ASSIGN_OR_RETURN(JobIdentity identity, JobIdentity::Derive(security.token));
  return Transport(security, std::move(identity));
}

std::shared_ptr<grpc::ServerCredentials> Transport::ServerCredentials() const {
  // A client cannot tell a refused handshake from a lost connection. If it trusts the server by an
  // authority, it has not seen that their tokens differ, so it is left to Admit to tell it.
  grpc::SslServerCredentialsOptions tls(
      has_authority() ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_BUT_DONT_VERIFY
                      : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = identity_.certificate;
  tls.pem_key_cert_pairs = {{has_authority() ? security_.key : identity_.key,
                             has_authority() ? security_.certificate : identity_.certificate}};
  return grpc::SslServerCredentials(tls);
}

Result<std::unique_ptr<grpc::Server>> Transport::StartServer(grpc::Service& service,
                                                             const Address& address,
                                                             bool is_on_one_host) const {
  if (has_authority() && (security_.certificate.empty() || security_.key.empty())) {
    return BadInput("with {}, the process that listens needs {} and {}", Option("tls-ca"),
                    Option("tls-cert"), Option("tls-key"));
  }
  const Address local =
      is_on_one_host || address.IsLoopback() ? Loopback(address) : Address{"::", address.port};
  grpc::ServerBuilder builder;
  // With SO_REUSEPORT, a second job could take the same port, and half of the first one's ranks.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(kUnlimited);
  builder.AddListeningPort(local.ToString(), ServerCredentials());
  builder.RegisterService(&service);
  if (std::unique_ptr<grpc::Server> server = builder.BuildAndStart()) return server;
  return BadInput("cannot listen on {}: the port is in use or not allowed{}", local.ToString(),
                  has_authority() ? std::format(", or {} does not fit {}", Option("tls-key"),
                                                Option("tls-cert"))
                                  : "");
}

// The handshake has proved that the client holds the key of the certificate that it presents.
grpc::Status Transport::Admit(const grpc::ServerContextBase& call) const {
  const std::vector<grpc::string_ref> presented =
      call.auth_context()->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME);
  if (presented.size() == 1 && presented.front() == identity_.certificate) return grpc::Status::OK;
  return {grpc::StatusCode::UNAUTHENTICATED, "wrong token"};
}

std::shared_ptr<grpc::Channel> Transport::OpenChannel(const Address& address,
                                                      bool is_on_one_host) const {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetMaxReceiveMessageSize(kUnlimited);
  const Address target = is_on_one_host || address.IsLoopback() ? Loopback(address) : address;
  if (!has_authority()) {
    arguments.SetSslTargetNameOverride(JobIdentity::kName);
  } else if (target != address) {
    arguments.SetSslTargetNameOverride(address.host);
  }
  const grpc::SslCredentialsOptions tls = {
      .pem_root_certs = has_authority() ? security_.authority : identity_.certificate,
      .pem_private_key = identity_.key,
      .pem_cert_chain = identity_.certificate};
  // Without the scheme, a host called `unix` would be taken for one.
  return grpc::CreateCustomChannel("dns:///" + target.ToString(), grpc::SslCredentials(tls),
                                   arguments);
}

Status Transport::WrongToken(const Address& address) const {
  const std::string& file = security_.default_token_file;
  const std::string copying =
      file.empty() ? "" : std::format("copy '{}' to each host with `scp -p`, or ", file);
  return BadInput(
      "{} refuses this job token{}; {}give all of a job's processes the same INGOT_JOB_TOKEN or {}",
      address.ToString(),
      has_authority() ? ""
                      : std::format(", or has a TLS certificate that needs {}", Option("tls-ca")),
      copying, Option("token-file"));
}

Status Transport::ExplainFailure(const grpc::Status& failure, const Address& address) const {
  const std::string text = failure.error_message();
  const auto says = [&](std::string_view words) { return text.find(words) != std::string::npos; };
  if (failure.error_code() == grpc::StatusCode::UNAUTHENTICATED) return WrongToken(address);
  if (failure.error_code() == grpc::StatusCode::UNIMPLEMENTED) {
    return BadInput("{} belongs to another service", address.ToString());
  }
  // gRPC gives one code to all failures to connect, so only their text tells them apart.
  if (says("certificate verify failed")) {
    if (!has_authority()) return WrongToken(address);
    return BadInput(
        "the certificate of {0} has expired, or {1} did not sign it; give {1} to all of a job's "
        "processes or to none",
        address.ToString(), Option("tls-ca"));
  }
  if (says("is not in peer certificate")) {
    return BadInput("the certificate of {} is not for '{}'", address.ToString(), address.host);
  }
  if (says("wrong version number")) {
    return BadInput("{} does not speak TLS, so it belongs to another service or an older Ingot",
                    address.ToString());
  }
  if (says("Connection refused")) return {StatusCode::kDeadline, "nothing listens there"};
  if (says("Socket closed") || says("reset by peer")) {
    return {StatusCode::kDeadline, "it hangs up"};
  }
  return {StatusCode::kDeadline, text.empty() ? "it hangs up" : text};
}

}  // namespace ingot::comm
