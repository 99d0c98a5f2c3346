#include "runtime/job/launch/options.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "base/files/file.h"
#include "base/option.h"
#include "base/text/units.h"
#include "runtime/job/launch/token.h"

namespace ingot::job {
namespace {

// Clocks count nanoseconds in 64 bits, and people write 999999999h for "never".
constexpr Seconds kLongestDeadline = std::chrono::years(10);

struct Source {
  std::optional<std::string> GivenOptions::* field;
  const char* option;
  const char* variable;
};

constexpr auto kSources = std::to_array<Source>({
    {&GivenOptions::coordinator, INGOT_OPTION("coordinator"), "INGOT_COORDINATOR"},
    {&GivenOptions::timeout, INGOT_OPTION("timeout"), "INGOT_TIMEOUT"},
    {&GivenOptions::connect_timeout, INGOT_OPTION("connect-timeout"), "INGOT_CONNECT_TIMEOUT"},
    {&GivenOptions::collective_timeout, INGOT_OPTION("collective-timeout"),
     "INGOT_COLLECTIVE_TIMEOUT"},
    {&GivenOptions::max_restarts, INGOT_OPTION("max-restarts"), "INGOT_MAX_RESTARTS"},
    {&GivenOptions::token_file, INGOT_OPTION("token-file"), "INGOT_TOKEN_FILE"},
    {&GivenOptions::tls_ca, INGOT_OPTION("tls-ca"), "INGOT_TLS_CA"},
    {&GivenOptions::tls_cert, INGOT_OPTION("tls-cert"), "INGOT_TLS_CERT"},
    {&GivenOptions::tls_key, INGOT_OPTION("tls-key"), "INGOT_TLS_KEY"},
});

// An option's text, or else its variable's.
struct Choice {
  Choice(const GivenOptions& given, std::optional<std::string> GivenOptions::* field) {
    const Source& names = *std::ranges::find(kSources, field, &Source::field);
    text = given.*field ? given.*field : EnvironmentVariable(names.variable);
    source = given.*field ? names.option : names.variable;
  }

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

Result<comm::Security> ReadSecurity(const GivenOptions& given) {
  comm::Security security = {.token = EnvironmentVariable("INGOT_JOB_TOKEN").value_or("")};
  INGOT_RETURN_IF_ERROR(SetToFile({given, &GivenOptions::token_file}, security.token));
  security.token = TrimToken(security.token);

  INGOT_RETURN_IF_ERROR(SetToPem({given, &GivenOptions::tls_ca}, security.authority));
  INGOT_RETURN_IF_ERROR(SetToPem({given, &GivenOptions::tls_cert}, security.certificate));
  INGOT_RETURN_IF_ERROR(SetToPem({given, &GivenOptions::tls_key}, security.key));
  if (security.authority.empty() && !(security.certificate.empty() && security.key.empty())) {
    return BadInput("{} and {} need {}, by which the other processes check them",
                    Option("tls-cert"), Option("tls-key"), Option("tls-ca"));
  }
  return security;
}

}  // namespace

Result<Options> Options::From(const GivenOptions& given) {
  Options options = {.settings = given.settings};
  if (const Choice choice(given, &GivenOptions::coordinator); choice.text) {
    INGOT_ASSIGN_OR_RETURN(options.coordinator, comm::Address::Parse(*choice.text, choice.source));
  }

  comm::Deadlines& deadlines = options.deadlines;
  INGOT_RETURN_IF_ERROR(SetDuration({given, &GivenOptions::timeout}, deadlines.silence));
  INGOT_RETURN_IF_ERROR(SetDuration({given, &GivenOptions::connect_timeout}, deadlines.connect));
  deadlines.collective = std::max(deadlines.collective, 2 * deadlines.silence);
  INGOT_RETURN_IF_ERROR(
      SetDuration({given, &GivenOptions::collective_timeout}, deadlines.collective));
  INGOT_RETURN_IF_ERROR(SetRestarts({given, &GivenOptions::max_restarts}, options.max_restarts));
  INGOT_ASSIGN_OR_RETURN(options.security, ReadSecurity(given));
  return options;
}

void Export(const GivenOptions& given, Variables& variables) {
  for (const Source& source : kSources) {
    if (given.*source.field) variables[source.variable] = *(given.*source.field);
  }
}

std::vector<NamedPath> FilesRead(const GivenOptions& given) {
  std::vector<NamedPath> paths = {{"RANK_TABLE_FILE", EnvironmentVariable("RANK_TABLE_FILE")}};
  for (const auto field : {&GivenOptions::token_file, &GivenOptions::tls_ca,
                           &GivenOptions::tls_cert, &GivenOptions::tls_key}) {
    const Choice file(given, field);
    paths.push_back({file.source, file.text});
  }
  return paths;
}

}  // namespace ingot::job
