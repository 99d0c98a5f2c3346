#include "tools/command/train/server_options.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "base/option.h"
#include "base/text/join.h"
#include "base/text/units.h"
#include "runtime/job/launch/tf_config.h"
#include "runtime/job/launch/token.h"
#include "tools/command/ranks/stop_signals.h"

namespace ingot {
namespace {

Result<std::vector<comm::Address>> ParseAddresses(std::string_view text) {
  std::vector<comm::Address> addresses;
  for (const auto word : std::views::split(text, ',')) {
    INGOT_ASSIGN_OR_RETURN(const auto address, comm::Address::Parse({word.begin(), word.end()},
                                                                    INGOT_OPTION("servers")));
    if (std::ranges::count(addresses, address) > 0)
      return BadInput("{} names {} twice", Option("servers"), address.ToString());
    addresses.push_back(address);
  }
  if (addresses.empty()) return BadInput("{} takes HOST:PORT,..., not ''", Option("servers"));
  return addresses;
}

}  // namespace

Result<ServerFlags> WithTfConfig(ServerFlags flags) {
  if (flags.addresses) return flags;
  INGOT_ASSIGN_OR_RETURN(const auto config,
                         job::TfConfig::Parse(EnvironmentVariable("TF_CONFIG").value_or("{}")));
  flags.is_evaluator = config && config->role == job::TfConfig::Role::kEvaluator;
  if (!config || config->servers.empty()) {
    if (flags.is_evaluator || (!flags.staleness && !flags.first_workers)) return flags;
    return BadInput("{} and {} need {}, or a TF_CONFIG that has a ps", Option("staleness"),
                    Option("workers"), Option("servers"));
  }
  flags.addresses = Join(config->servers, ",", &comm::Address::ToString);
  if (config->role == job::TfConfig::Role::kServer) flags.index = config->index;
  // A worker that came after the end of a short job would fail.
  flags.first_workers = flags.first_workers.value_or(std::ssize(config->workers));
  return flags;
}

Result<train::servers::Options> MakeServerOptions(const ServerFlags& flags,
                                                  const job::GivenOptions& cluster) {
  if (cluster.coordinator)
    return BadInput("{} is for ranks; with {}, the first server coordinates", Option("coordinator"),
                    Option("servers"));
  INGOT_ASSIGN_OR_RETURN(const job::Options shared, job::Options::From(cluster));
  train::servers::Options options = {.staleness = flags.staleness.value_or(0),
                                     .first_workers = flags.first_workers.value_or(1),
                                     .deadlines = shared.deadlines,
                                     .security = shared.security,
                                     .check_stop = CheckStopSignal};
  if (cluster.max_restarts || EnvironmentVariable("INGOT_MAX_RESTARTS")) {
    options.max_restarts = shared.max_restarts;
  }
  INGOT_ASSIGN_OR_RETURN(options.servers, ParseAddresses(*flags.addresses));
  if (flags.index && *flags.index >= std::ssize(options.servers)) {
    return BadInput("{}: {} names {}, and they count from 0",
                    Option(std::format("server-index {}", *flags.index)), Option("servers"),
                    FormatCount(std::ssize(options.servers), "server"));
  }
  INGOT_RETURN_IF_ERROR(job::DefaultToUsersToken(options.security));
  return options;
}

}  // namespace ingot
