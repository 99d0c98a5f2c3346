// A job's options, from the text that the user gives or the environment holds to their values.

#ifndef INGOT_RUNTIME_JOB_LAUNCH_OPTIONS_H_
#define INGOT_RUNTIME_JOB_LAUNCH_OPTIONS_H_

#include <optional>
#include <string>
#include <vector>

#include "base/files/overwrite.h"
#include "base/status.h"
#include "base/system/process.h"
#include "runtime/comm/control/address.h"
#include "runtime/comm/control/member.h"

namespace ingot::job {

// One that is not given falls back on its variable: INGOT_CONNECT_TIMEOUT, and so on.
struct GivenOptions {
  std::optional<std::string> coordinator;
  std::optional<std::string> timeout;
  std::optional<std::string> connect_timeout;
  std::optional<std::string> collective_timeout;
  std::optional<std::string> max_restarts;
  std::optional<std::string> token_file;
  std::optional<std::string> tls_ca;
  std::optional<std::string> tls_cert;
  std::optional<std::string> tls_key;
  // Those of the caller's other options that all ranks must share.
  comm::Settings settings;
};

struct Options {
  static Result<Options> From(const GivenOptions& given);

  std::optional<comm::Address> coordinator;
  comm::Deadlines deadlines;
  int max_restarts = 0;
  comm::Security security;  // Its token is empty if the user names none; see token.h.
  comm::Settings settings;
};

// Sets the variables that give another process these options.
void Export(const GivenOptions& given, Variables& variables);

// The files that the options and their variables name.
std::vector<NamedPath> FilesRead(const GivenOptions& given);

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_LAUNCH_OPTIONS_H_
