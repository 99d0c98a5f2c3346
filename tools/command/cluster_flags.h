// The flags of a job of several processes, with their help.

#ifndef INGOT_TOOLS_COMMAND_CLUSTER_FLAGS_H_
#define INGOT_TOOLS_COMMAND_CLUSTER_FLAGS_H_

#include <CLI/CLI.hpp>
#include <set>
#include <string>

#include "base/option.h"
#include "base/text/join.h"
#include "runtime/job/launch/options.h"

namespace ingot {

inline constexpr char kClusterGroup[] = "SEVERAL RANKS (each flag has an INGOT_ variable)";

// The flags given to `command` that would make ranks part ways if they differed.
inline comm::Settings SharedSettings(const CLI::App& command) {
  // A path may differ from host to host. With these, the ranks still have work to do together.
  const std::set<std::string> joint_paths = {"--checkpoint-dir", "--eval-data", "--mean", "--save"};
  const std::set<std::string> path_forms = {"FILE", "NAME=FILE", "DIR", "GLOB", "PATH"};
  const std::set<std::string> own = {"--device", "--json", "--threads"};

  comm::Settings settings = {{"the subcommand", command.get_name()}};
  for (const CLI::Option* option : command.get_options()) {
    const std::string name = option->get_name();
    if (option->empty() || option->get_positional() || own.contains(name) ||
        option->get_group() == kClusterGroup) {
      continue;
    }
    if (option->get_expected() == 0 || joint_paths.contains(name)) {
      settings[Option(name.substr(2))] = "given";
    } else if (!path_forms.contains(option->get_type_name())) {
      settings[Option(name.substr(2))] = Join(option->results(), " ");
    }
  }
  return settings;
}

inline void AddClusterFlags(CLI::App& command, job::GivenOptions& flags) {
  const auto add = [&](const char* name, std::optional<std::string>& target, const char* form,
                       const char* help) {
    const auto keep = [&target](const std::string& given) { target = given; };
    command.add_option_function<std::string>(name, keep, help)
        ->type_name(form)
        ->group(kClusterGroup);
  };
  add("--coordinator", flags.coordinator, "HOST:PORT",
      "Where rank 0 listens. Default: as the launcher says");
  add("--timeout", flags.timeout, "DURATION", "A rank silent for this long is lost. Default: 60s");
  add("--connect-timeout", flags.connect_timeout, "DURATION",
      "How long to wait for all ranks to join. Default: 5m");
  add("--collective-timeout", flags.collective_timeout, "DURATION",
      "How long to wait for a rank that is alive but slow. Default: 30m");
  add("--max-restarts", flags.max_restarts, "N",
      "How often to start again after a rank is lost. Default: 0");
  add("--token-file", flags.token_file, "FILE",
      "The secret that admits a process to the job. Default: INGOT_JOB_TOKEN, else "
      "~/.config/ingot/job-token");
  add("--tls-ca", flags.tls_ca, "FILE",
      "Check the process that listens by this authority, and not by the secret");
  add("--tls-cert", flags.tls_cert, "FILE", "The certificate of the process that listens");
  add("--tls-key", flags.tls_key, "FILE", "Its private key");
  command.final_callback([&] { flags.settings = SharedSettings(command); });
}

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_CLUSTER_FLAGS_H_
