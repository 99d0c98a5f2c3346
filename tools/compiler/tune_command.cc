// Compiles a model, cold, with each sensible number of workers, and recommends one.

#include "tools/compiler/tune_command.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>

#include "compiler/driver/compile.h"
#include "compiler/frontend/open_model.h"
#include "compiler/pool/sizing.h"
#include "tools/command/program.h"
#include "tools/command/report.h"

namespace ingot {
namespace {

constexpr int kMostRounds = 100;
constexpr double kBarWidth = 20;
// A gain below this is within the noise, and not worth the memory of more workers.
constexpr double kTolerance = 1.05;

// The least time and the most memory, over all rounds.
struct Trial {
  int workers;
  Seconds time = Seconds::max();
  Seconds kernel_time = Seconds::max();
  uint64_t memory = 0;
};

// Powers of two, and `most` itself.
std::vector<Trial> PlanTrials(int most) {
  std::vector<Trial> trials;
  for (int workers = 1; workers < most; workers *= 2) trials.push_back({workers});
  trials.push_back({most});
  return trials;
}

// Unlike getrusage, this owes nothing to the process that started this one.
uint64_t OwnPeakMemory() {
  std::ifstream status("/proc/self/status");
  uint64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes << 10;
}

Result<std::vector<Trial>> Measure(ModelFile& model, const CompileOptions& options,
                                   PoolOptions pool_options, int rounds) {
  // A first compile brings the model and LLVM into memory, and shows how much work there is.
  pool_options.workers = DefaultPoolSize(FindLimits()).workers;
  INGOT_ASSIGN_OR_RETURN(const CompileReport first, [&] {
    Pool pool(pool_options);
    return Compile(model, options, pool);
  }());
  const uint64_t own_memory = OwnPeakMemory();

  std::vector<Trial> trials = PlanTrials(
      static_cast<int>(std::clamp<int64_t>(first.unique_kernels, 1, pool_options.workers)));
  for (int round = 1; round <= rounds; ++round) {
    std::cerr << std::format("ingot: round {} of {}\n", round, rounds);
    for (Trial& trial : trials) {
      pool_options.workers = trial.workers;
      Pool pool(pool_options);
      INGOT_ASSIGN_OR_RETURN(const CompileReport report, Compile(model, options, pool));
      trial.time = std::min(trial.time, report.TotalTime());
      trial.kernel_time = std::min(trial.kernel_time, report.TimeOf(kKernelPhase));
      trial.memory = std::max(trial.memory, own_memory + pool.statistics().peak_memory);
    }
  }
  return trials;
}

// Only the kernel phase depends on the workers, so the other phases' noise has no say.
int Recommend(const std::vector<Trial>& trials) {
  const Seconds best = std::ranges::min(trials, {}, &Trial::kernel_time).kernel_time;
  const auto is_close = [&](const Trial& trial) { return trial.kernel_time <= best * kTolerance; };
  return std::ranges::find_if(trials, is_close)->workers;
}

std::string Bar(double fraction) {
  return std::string(static_cast<size_t>(std::ceil(fraction * kBarWidth)), '#');
}

std::string TrialsText(const std::vector<Trial>& trials) {
  const Seconds longest = std::ranges::max(trials, {}, &Trial::time).time;
  const auto largest = static_cast<double>(
      std::max<uint64_t>(std::ranges::max(trials, {}, &Trial::memory).memory, 1));
  std::vector<TableRow> rows = {{"workers", "kernels", "in all", "", "peak memory"}};
  for (const Trial& trial : trials) {
    rows.push_back({std::to_string(trial.workers), FormatDuration(trial.kernel_time),
                    FormatDuration(trial.time), Bar(trial.time / longest), FormatSize(trial.memory),
                    Bar(static_cast<double>(trial.memory) / largest)});
  }
  return std::format("{0}\nUse -j {1}, or set INGOT_JOBS={1}.\n", TableText(rows, ">>><><"),
                     Recommend(trials));
}

Json TrialsJson(const std::vector<Trial>& trials) {
  Json list = Json::array();
  for (const Trial& trial : trials) {
    list.push_back({{"jobs", trial.workers},
                    {"seconds", trial.time.count()},
                    {"kernel_seconds", trial.kernel_time.count()},
                    {"peak_memory_bytes", trial.memory}});
  }
  return {{"jobs", Recommend(trials)}, {"trials", list}};
}

}  // namespace

CLI::App* AddTuneCommand(CLI::App& app, TuneFlags& flags) {
  const std::string example = Example("  ingot tune jobs model.onnx");
  CLI::App* command = app.add_subcommand("tune", "Measure which settings suit this machine");
  CLI::App* jobs = command->add_subcommand("jobs", "Compile a model with each number of workers");
  AddModelFlags(*jobs, flags.model);
  AddWorkerFlags(*jobs, flags.worker);
  jobs->add_option("--rounds", flags.rounds, "Compiles for each number. Default: " + flags.rounds)
      ->type_name("N");
  jobs->add_flag("--json", flags.json, "Print one JSON object");
  jobs->footer(example);
  return command->require_subcommand(1)->footer(example);
}

Result<std::string> RunTuneCommand(const TuneFlags& flags) {
  INGOT_ASSIGN_OR_RETURN(const int rounds, ParseCount(flags.rounds, "--rounds", kMostRounds));
  INGOT_ASSIGN_OR_RETURN(const PoolOptions pool_options, ParseWorkerFlags(flags.worker));
  INGOT_ASSIGN_OR_RETURN(CompileOptions options, ParseModelFlags(flags.model));
  options.output = "/dev/null";
  INGOT_ASSIGN_OR_RETURN(
      const auto model, OpenModel(flags.model.path, flags.model.weights, flags.model.op_libraries));
  INGOT_ASSIGN_OR_RETURN(const std::vector<Trial> trials,
                         Measure(*model, options, pool_options, rounds));
  return flags.json ? JsonText(TrialsJson(trials)) : TrialsText(trials);
}

}  // namespace ingot
