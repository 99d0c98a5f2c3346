// Compiles a reproducer once, in a worker, so that a crash or a hang is reported as in a compile.

#include "tools/compiler/replay_command.h"

#include <array>

#include "base/files/file.h"
#include "compiler/driver/kernels/kernel_request.h"
#include "tools/command/program.h"
#include "tools/command/report.h"

namespace ingot {

CLI::App* AddReplayCommand(CLI::App& app, ReplayFlags& flags) {
  CLI::App* command =
      app.add_subcommand("replay", "Compile one kernel again, from the reproducer of a failure");
  command->add_option("FILE", flags.path, "The reproducer")->required()->type_name("");
  command->add_option("--emit", flags.emit, "Stop at this stage, and print the code")
      ->type_name("STAGE")
      ->check(CLI::IsMember({"mlir", "assembly", "cuda"}));
  AddWorkerFlags(*command, flags.worker);
  command->add_flag("--json", flags.json, "Print one JSON object");
  return command->footer(Example("  ingot replay /tmp/ingot-kernel-a1B2c3.mlir --emit assembly"));
}

Result<std::string> RunReplayCommand(const ReplayFlags& flags) {
  INGOT_ASSIGN_OR_RETURN(PoolOptions options, ParseWorkerFlags(flags.worker));
  options.attempts = 1;
  if (flags.emit) options.worker_command.push_back(*flags.emit);
  INGOT_ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(flags.path));
  const std::string request(AsText(file.bytes()));
  INGOT_RETURN_IF_ERROR(CheckRequest(request).At(flags.path));

  const std::string name = KernelName(request);
  const std::array jobs = {Job{.label = name, .request = request}};
  INGOT_ASSIGN_OR_RETURN(const std::vector<JobOutcome> outcomes, Pool(options).Run(jobs));
  const JobOutcome& outcome = outcomes.front();
  if (const std::optional<JobFailure>& failure = outcome.failure) {
    return Status(failure->code(), std::format("cannot compile {}: {}", name, failure->Describe()));
  }
  if (flags.json) {
    Json json = {{"kernel", name}, {"seconds", outcome.time.count()}};
    if (flags.emit) json["code"] = outcome.result;
    return JsonText(json);
  }
  if (flags.emit) return outcome.result;
  return std::format("{} compiles, in {}\n", name, FormatDuration(outcome.time));
}

}  // namespace ingot
