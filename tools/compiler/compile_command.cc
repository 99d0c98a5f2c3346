#include "tools/compiler/compile_command.h"

#include <filesystem>
#include <iostream>

#include "base/option.h"
#include "base/text/join.h"
#include "base/text/printable.h"
#include "base/text/units.h"
#include "compiler/driver/compile.h"
#include "compiler/frontend/open_model.h"
#include "compiler/pool/sizing.h"
#include "tools/command/program.h"
#include "tools/command/report.h"
#include "tools/compiler/compile_files.h"

namespace ingot {
namespace {

constexpr size_t kSlowestShown = 3;
constexpr const char* kDefaultTuningBudget = "60s";

// Users should see at once if a weight was taken for a constant.
std::vector<TableRow> TrainingRows(const std::vector<manifest::Parameter>& parameters) {
  using enum manifest::Parameter::Role;
  int64_t tensors = 0;
  int64_t numbers = 0;
  std::vector<std::string> constants;
  for (const manifest::Parameter& parameter : parameters) {
    if (parameter.role == kConstant && IsFloat(parameter.type)) constants.push_back(parameter.name);
    if (parameter.role != kWeight) continue;
    ++tensors;
    numbers += CountElements(parameter.shape);
  }
  return {{"  trained",
           std::format("{} in {}", FormatCount(numbers, "number"), FormatCount(tensors, "tensor"))},
          {"  frozen", constants.empty() ? "nothing" : QuoteFirstFew(constants)}};
}

std::string DescribeGeneration(const manifest::Generation& generation) {
  return std::format("up to {}, with {} of KV cache for each",
                     FormatCount(generation.context, "token"),
                     FormatSize(generation.block_bytes / generation.block_tokens));
}

void PrintWarnings(const CompileReport& report) {
  for (const manifest::Fallback& fallback : report.fallbacks) {
    PrintWarning(std::format("fallback for {}: {}; {}", QuoteFirstFew(fallback.nodes),
                             fallback.cause, fallback.remedy));
  }
  for (const std::string& warning : report.warnings) PrintWarning(warning);
}

std::string Summary(const CompileReport& report, const PoolStatistics& pool) {
  const auto describe_phase = [](const Phase& phase) {
    return std::format("{} {}", phase.name, FormatDuration(phase.time));
  };
  std::vector<TableRow> rows = {
      {"  phases", Join(report.phases, ", ", describe_phase)},
      {"  kernels", std::format("{} unique: {} compiled, {} from the cache", report.unique_kernels,
                                report.kernel_times.size(), pool.cache_hits)}};
  if (!report.parameters.empty()) llvm::append_range(rows, TrainingRows(report.parameters));
  if (report.generation) rows.push_back({"  generates", DescribeGeneration(*report.generation)});
  if (!report.note.empty()) rows.push_back({"  note", report.note});
  if (const TuningReport& tuning = report.tuning; tuning.tunable > 0) {
    rows.push_back({"  tuned", std::format("{} of {} in {}; {} got faster", tuning.tuned,
                                           FormatCount(tuning.tunable, "contraction"),
                                           FormatDuration(tuning.time), tuning.improved)});
  }
  const char* heading = "  slowest";
  for (const auto& [label, time] : llvm::ArrayRef(report.kernel_times).take_front(kSlowestShown)) {
    rows.push_back(
        {std::exchange(heading, ""), std::format("{:6} {}", FormatDuration(time), label)});
  }
  return TableText(rows, "<<");
}

Json ReportJson(const CompileReport& report, const PoolStatistics& pool, const PoolSize& size) {
  Json phases = Json::object();
  for (const auto& [name, time] : report.phases) phases[name] = time.count();
  Json slowest = Json::array();
  for (const auto& [label, time] : report.kernel_times) {
    slowest.push_back({{"kernel", label}, {"seconds", time.count()}});
  }
  return {{"kernels", report.kernels},
          {"unique_kernels", report.unique_kernels},
          {"devices", report.devices},
          {"cache_hits", pool.cache_hits},
          {"kernel_jobs", pool.jobs_run},
          {"jobs", size.workers},
          {"jobs_reason", size.reason},
          {"retries", pool.retries},
          {"fallbacks", report.fallbacks.size()},
          {"seconds", report.TotalTime().count()},
          {"phases", phases},
          {"tuning",
           {{"tunable", report.tuning.tunable},
            {"tuned", report.tuning.tuned},
            {"improved", report.tuning.improved}}},
          {"slowest_kernels", slowest}};
}

Status ParseFolderFlags(const CompileFlags& flags, CompileOptions& options) {
  if (flags.kv_cache && !llvm::is_contained({"f32", "f16", "int8"}, *flags.kv_cache)) {
    return BadInput("{}: '{}' is not one of f32, f16 and int8", Option("kv-cache"),
                    *flags.kv_cache);
  }
  options.generation.cache_type = flags.kv_cache.value_or("");
  if (flags.context) {
    INGOT_ASSIGN_OR_RETURN(options.generation.context,
                           ParseCount(*flags.context, INGOT_OPTION("context"), kDefaultDimBound));
    if (options.generation.context == 1)
      return BadInput("{} must be at least 2", Option("context"));
  }
  if (std::error_code error; std::filesystem::is_directory(flags.model.path, error)) {
    INGOT_ASSIGN_OR_RETURN(options.folder, ModelFolder::Read(flags.model.path));
  }
  return {};
}

}  // namespace

void AddCompileFlags(CLI::App& command, CompileFlags& flags) {
  AddModelFlags(command, flags.model);
  AddParallelFlags(command, flags.parallel);
  command
      .add_option("--dump-ir", flags.dump_directory,
                  "Write the graph after each pass, and CUDA sources")
      ->type_name("DIR");
  AddTextFlag(command, "-j,--jobs", flags.jobs, "N",
              "Worker processes. Default: INGOT_JOBS, else MS_BUILD_PROCESS_NUM, else as many as "
              "the processors and memory allow");
  AddWorkerFlags(command, flags.worker);
  command.add_flag("--strict", flags.strict, "Fail rather than compile a kernel in a simpler way");
  command.add_flag("--autotune", flags.autotune,
                   "Time other tile sizes for matmuls and convolutions, and keep the fastest");
  AddTextFlag(command, "--autotune-budget", flags.tuning_budget, "DURATION",
              std::format("The same, for about this long. Default: {}", kDefaultTuningBudget));
  command.add_option("--cache-dir", flags.cache_directory, "Where compiled kernels are kept")
      ->type_name("DIR");
  command.add_flag("--no-cache", flags.no_cache, "Neither read nor write the cache");
  command.add_flag("--json", flags.json, "Print one JSON object");
}

Result<PoolOptions> ParsePoolFlags(const CompileFlags& flags, int workers) {
  INGOT_ASSIGN_OR_RETURN(PoolOptions options, ParseWorkerFlags(flags.worker));
  options.workers = workers;
  if (!flags.no_cache) {
    INGOT_ASSIGN_OR_RETURN(options.cache, ChooseCacheOptions(flags.cache_directory));
  }
  return options;
}

Result<CompileOptions> ParseCompileFlags(const CompileFlags& flags) {
  INGOT_ASSIGN_OR_RETURN(CompileOptions options, ParseModelFlags(flags.model));
  INGOT_RETURN_IF_ERROR(ParseTrainingFlags(flags.training, options));
  INGOT_RETURN_IF_ERROR(
      ParseParallelFlags(flags.parallel, options.training.has_value(), options.parallel));
  options.output = flags.output;
  options.dump_directory = flags.dump_directory;
  options.strict = flags.strict;
  if (flags.autotune || flags.tuning_budget) {
    INGOT_ASSIGN_OR_RETURN(options.tuning_budget,
                           ParseDuration(flags.tuning_budget.value_or(kDefaultTuningBudget),
                                         INGOT_OPTION("autotune-budget")));
  }
  return options;
}

CLI::App* AddCompileCommand(CLI::App& app, CompileFlags& flags) {
  CLI::App* command = app.add_subcommand("compile", "Compile an ONNX model into a bundle");
  command->add_option("-o,--output", flags.output, "The bundle")->required()->type_name("FILE");
  AddCompileFlags(*command, flags);
  AddTextFlag(*command, "--kv-cache", flags.kv_cache, "f32|f16|int8",
              "For a decoder's folder: the type of the KV cache. Default: the model's");
  AddTextFlag(*command, "--context", flags.context, "N",
              "For a decoder's folder: the most tokens in a sequence. Default: the model's");
  AddTrainingFlags(*command, flags.training);
  return command->footer(Example(
      "  ingot compile model.onnx -o model.ingot --dim seq=1..512\n"
      "  ingot compile decoder_folder -o decoder.ingot --quantize int4 --kv-cache f16\n"
      "  ingot compile model.onnx -o model.ingot --loss softmax-cross-entropy --optimizer "
      "momentum\n"
      "  ingot compile model.onnx -o model.ingot --devices 4 --parallel auto --device-memory 2G"));
}

Result<std::string> RunCompileCommand(const CompileFlags& flags) {
  INGOT_ASSIGN_OR_RETURN(const PoolSize size, ChoosePoolSize(flags.jobs));
  INGOT_ASSIGN_OR_RETURN(PoolOptions pool_options, ParsePoolFlags(flags, size.workers));
  INGOT_ASSIGN_OR_RETURN(CompileOptions options, ParseCompileFlags(flags));
  INGOT_RETURN_IF_ERROR(ParseFolderFlags(flags, options));
  INGOT_RETURN_IF_ERROR(CheckBeforeOpening(options));
  INGOT_ASSIGN_OR_RETURN(
      const auto model, OpenModel(flags.model.path, flags.model.weights, flags.model.op_libraries));
  INGOT_RETURN_IF_ERROR(CheckCompileOutputs(flags, *model));

  std::cerr << std::format("ingot: compiling with {}\n", size.Describe());
  Pool pool(std::move(pool_options));
  INGOT_ASSIGN_OR_RETURN(const CompileReport report, Compile(*model, options, pool));
  PrintWarnings(report);
  std::cerr << Summary(report, pool.statistics());
  if (flags.json) return JsonText(ReportJson(report, pool.statistics(), size));
  return std::format("{}: {} in {}\n", Printable(flags.output),
                     FormatCount(report.kernels, "kernel"), FormatDuration(report.TotalTime()));
}

}  // namespace ingot
