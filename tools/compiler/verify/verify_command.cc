#include "tools/compiler/verify/verify_command.h"

#include <cmath>
#include <iostream>

#include "base/text/join.h"
#include "base/text/units.h"
#include "compiler/frontend/open_model.h"
#include "compiler/pool/sizing.h"
#include "tools/command/files_read.h"
#include "tools/command/program.h"
#include "tools/command/report.h"
#include "tools/command/run_flags.h"
#include "tools/compiler/compile_files.h"
#include "tools/compiler/verify/verifier.h"

namespace ingot {
namespace {

std::string Describe(const Difference& difference) {
  if (difference.type != difference.expected_type) {
    return std::format("it is {}, and the reference is {}", difference.type,
                       difference.expected_type);
  }
  return std::format(
      "{} of its {} {} off; the largest error is {:.3g} at [{}]: {:.7g} for {:.7g}, with {:.3g} "
      "allowed",
      FormatCount(difference.mismatches, "element"), difference.type,
      difference.mismatches == 1 ? "is" : "are", difference.error, Join(difference.index, ","),
      difference.actual, difference.expected, difference.allowed);
}

Status FaultError(const VerifyReport& report) {
  const auto& [node, call, difference] = *report.fault;
  const std::string when = report.calls > 1 ? std::format(" in call {}", call + 1) : "";
  if (report.devices > 1) {
    return Failed("output '{}' differs from the reference{} on {} ranks, and not on one: {}",
                  difference.name, when, report.devices, Describe(difference));
  }
  if (node) {
    return Failed("the first node that differs from the reference{} is '{}': {}", when, *node,
                  Describe(difference));
  }
  return Failed(
      "output '{}' differs from the reference{}, though no node does with its state fed "
      "as an input: {}",
      difference.name, when, Describe(difference));
}

std::string ReportText(const VerifyReport& report) {
  std::vector<TableRow> rows;
  for (const Difference& output : report.outputs) {
    rows.push_back({output.name, output.type, std::format("error {:.3g}", output.error),
                    std::format("allowed {:.3g}", output.allowed),
                    output.matches() ? "ok" : "DIFFERS"});
  }
  std::string table = TableText(rows, "<<<<<");
  if (report.fault) return table;
  return std::format("{}{}{} matches the reference{}\n", table, report.target,
                     report.devices > 1 ? std::format(" on {} ranks", report.devices) : "",
                     report.calls > 1 ? std::format(" over {} calls", report.calls) : "");
}

Json DifferenceJson(const Difference& difference) {
  return {{"match", difference.matches()},  {"mismatches", difference.mismatches},
          {"max_error", difference.error},  {"allowed", difference.allowed},
          {"index", difference.index},      {"actual", difference.actual},
          {"expected", difference.expected}};
}

Json ReportJson(const VerifyReport& report) {
  Json outputs = Json::array();
  for (const Difference& output : report.outputs) {
    outputs.push_back(Json::object({{"name", output.name}}));
    outputs.back().update(DifferenceJson(output));
  }
  Json first;
  if (const std::optional<Fault>& fault = report.fault) {
    first = {{"node", fault->node ? Json(*fault->node) : Json()}, {"call", fault->call + 1}};
    first.update(DifferenceJson(fault->difference));
  }
  return {{"match", !report.fault},   {"target", report.target},
          {"calls", report.calls},    {"inputs", TensorsJson(Views(report.inputs))},
          {"outputs", outputs},       {"first_difference", first},
          {"devices", report.devices}};
}

}  // namespace

CLI::App* AddVerifyCommand(CLI::App& app, VerifyFlags& flags) {
  CLI::App* command =
      app.add_subcommand("verify", "Compare a model's bundle with the reference evaluator");
  AddCompileFlags(*command, flags.compile);
  AddRunFlags(*command, flags.run);
  command
      ->add_option("--rtol", flags.relative_tolerance,
                   "The error allowed, as a part of a tensor's largest value. Default: by type")
      ->type_name("X");
  command->add_option("--atol", flags.absolute_tolerance, "The error allowed on top of that")
      ->type_name("X");
  return command->footer(Example("  ingot verify model.onnx --inputs in.npz"));
}

Result<std::string> RunVerifyCommand(const VerifyFlags& flags) {
  for (const double tolerance : {flags.relative_tolerance.value_or(0), flags.absolute_tolerance}) {
    if (!std::isfinite(tolerance) || tolerance < 0) {
      return BadInput("--rtol and --atol take a number that is not negative, not {}", tolerance);
    }
  }
  INGOT_ASSIGN_OR_RETURN(const PoolSize size, ChoosePoolSize(flags.compile.jobs));
  INGOT_ASSIGN_OR_RETURN(PoolOptions pool_options, ParsePoolFlags(flags.compile, size.workers));
  VerifyOptions options{.run = flags.run,
                        .tolerance = {flags.relative_tolerance, flags.absolute_tolerance}};
  INGOT_ASSIGN_OR_RETURN(options.compile, ParseCompileFlags(flags.compile));
  INGOT_ASSIGN_OR_RETURN(const auto model,
                         OpenModel(flags.compile.model.path, flags.compile.model.weights,
                                   flags.compile.model.op_libraries));
  INGOT_RETURN_IF_ERROR(CheckCompileOutputs(flags.compile, *model, FilesRead(flags.run)));

  Pool pool(std::move(pool_options));
  INGOT_ASSIGN_OR_RETURN(const VerifyReport report, Verify(*model, options, pool));
  std::string text = flags.compile.json ? JsonText(ReportJson(report)) : ReportText(report);
  if (!report.fault) return text;
  std::cout << text << std::flush;
  return FaultError(report);
}

}  // namespace ingot
