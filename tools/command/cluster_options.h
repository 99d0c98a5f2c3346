// From the flags and variables of a job of several processes to their values.

#ifndef INGOT_TOOLS_COMMAND_CLUSTER_OPTIONS_H_
#define INGOT_TOOLS_COMMAND_CLUSTER_OPTIONS_H_

#include <optional>
#include <string>
#include <vector>

#include "base/files/overwrite.h"
#include "base/status.h"
#include "runtime/comm/control/address.h"
#include "runtime/comm/control/member.h"

namespace ingot {

struct ClusterFlags {
  std::optional<std::string> coordinator;
  std::optional<std::string> timeout;
  std::optional<std::string> connect_timeout;
  std::optional<std::string> collective_timeout;
  std::optional<std::string> max_restarts;
  std::optional<std::string> token_file;
  std::optional<std::string> tls_ca;
  std::optional<std::string> tls_cert;
  std::optional<std::string> tls_key;

  // Those of the command's other flags that all ranks must share.
  comm::Settings settings;
};

struct ClusterOptions {
  // --connect-timeout falls back on INGOT_CONNECT_TIMEOUT, and so on.
  static Result<ClusterOptions> From(const ClusterFlags& flags);

  std::optional<comm::Address> coordinator;
  comm::Deadlines deadlines;
  int max_restarts = 0;
  comm::Security security;  // Its token is empty if the user names none; see job_token.h.
  comm::Settings settings;
};

// The files that these flags and their variables name.
std::vector<NamedPath> FilesRead(const ClusterFlags& flags);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_CLUSTER_OPTIONS_H_
