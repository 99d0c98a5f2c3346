#include "tools/command/cluster_options.h"

#include <algorithm>
#include <chrono>

#include "base/files/file.h"
#include "base/text/units.h"
#include "tools/command/job_token.h"

namespace ingot {
namespace {

// Clocks count nanoseconds in 64 bits, and people write 999999999h for "never".
constexpr Seconds kLongestDeadline = std::chrono::years(10);

// A flag's text, or else its variable's.
struct Choice {
  Choice(const std::optional<std::string>& given, const char* flag, const char* variable)
      : text(given ? given : EnvironmentVariable(variable)), source(given ? flag : variable) {}

  std::optional<std::string> text;
  const char* source;
};

Status SetDuration(const Choice& choice, Seconds& duration) {
  if (!choice.text) return {};
  INGOT_ASSIGN_OR_RETURN(duration, ParseDuration(*choice.text, choice.source));
  duration = std::min(duration, kLongestDeadline);
  return {};
}

Status SetRestarts(const Choice& choice, int& restarts) {
  if (!choice.text || *choice.text == "0") return {};
  const Result<int> count = ParseCount(*choice.text, choice.source);
  if (!count.ok()) {
    return BadInput("{} takes a whole number from 0, not '{}'", choice.source, *choice.text);
  }
  restarts = *count;
  return {};
}

Status SetToFile(const Choice& choice, std::string& contents) {
  if (!choice.text) return {};
  const Result<std::string> file = ReadFile(*choice.text);
  if (!file.ok()) return BadInput("{}: {}", choice.source, file.status().message());
  contents = *file;
  if (contents.find_first_not_of(" \t\r\n") != std::string::npos) return {};
  return BadInput("{}: '{}' is empty", choice.source, *choice.text);
}

Status SetToPem(const Choice& choice, std::string& contents) {
  INGOT_RETURN_IF_ERROR(SetToFile(choice, contents));
  if (!choice.text || contents.find("-----END ") != std::string::npos) return {};
  return BadInput("{}: '{}' is not a PEM file", choice.source, *choice.text);
}

struct SecurityFiles {
  explicit SecurityFiles(const ClusterFlags& flags)
      : token(flags.token_file, "--token-file", "INGOT_TOKEN_FILE"),
        authority(flags.tls_ca, "--tls-ca", "INGOT_TLS_CA"),
        certificate(flags.tls_cert, "--tls-cert", "INGOT_TLS_CERT"),
        key(flags.tls_key, "--tls-key", "INGOT_TLS_KEY") {}

  Choice token;
  Choice authority;
  Choice certificate;
  Choice key;
};

Result<comm::Security> ReadSecurity(const SecurityFiles& files) {
  comm::Security security = {.token = EnvironmentVariable("INGOT_JOB_TOKEN").value_or("")};
  INGOT_RETURN_IF_ERROR(SetToFile(files.token, security.token));
  security.token = TrimToken(security.token);

  INGOT_RETURN_IF_ERROR(SetToPem(files.authority, security.authority));
  INGOT_RETURN_IF_ERROR(SetToPem(files.certificate, security.certificate));
  INGOT_RETURN_IF_ERROR(SetToPem(files.key, security.key));
  if (security.authority.empty() && !(security.certificate.empty() && security.key.empty())) {
    return BadInput(
        "--tls-cert and --tls-key need --tls-ca, by which the other processes check them");
  }
  return security;
}

}  // namespace

Result<ClusterOptions> ClusterOptions::From(const ClusterFlags& flags) {
  ClusterOptions options = {.settings = flags.settings};
  if (const Choice choice(flags.coordinator, "--coordinator", "INGOT_COORDINATOR"); choice.text) {
    INGOT_ASSIGN_OR_RETURN(options.coordinator, comm::Address::Parse(*choice.text, choice.source));
  }
  comm::Deadlines& deadlines = options.deadlines;
  INGOT_RETURN_IF_ERROR(
      SetDuration({flags.timeout, "--timeout", "INGOT_TIMEOUT"}, deadlines.silence));
  INGOT_RETURN_IF_ERROR(SetDuration(
      {flags.connect_timeout, "--connect-timeout", "INGOT_CONNECT_TIMEOUT"}, deadlines.connect));
  deadlines.collective = std::max(deadlines.collective, 2 * deadlines.silence);
  INGOT_RETURN_IF_ERROR(
      SetDuration({flags.collective_timeout, "--collective-timeout", "INGOT_COLLECTIVE_TIMEOUT"},
                  deadlines.collective));
  INGOT_RETURN_IF_ERROR(SetRestarts({flags.max_restarts, "--max-restarts", "INGOT_MAX_RESTARTS"},
                                    options.max_restarts));
  INGOT_ASSIGN_OR_RETURN(options.security, ReadSecurity(SecurityFiles(flags)));
  return options;
}

std::vector<NamedPath> FilesRead(const ClusterFlags& flags) {
  const SecurityFiles files(flags);
  std::vector<NamedPath> paths = {{"RANK_TABLE_FILE", EnvironmentVariable("RANK_TABLE_FILE")}};
  for (const Choice& file : {files.token, files.authority, files.certificate, files.key}) {
    paths.push_back({file.source, file.text});
  }
  return paths;
}

}  // namespace ingot
