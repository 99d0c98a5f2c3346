// The `ingot` command: its flags and its help.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstring>

#include "base/files/overwrite.h"
#include "base/text/printable.h"
#include "base/version.h"
#include "runtime/other_weights.h"
#include "tools/command/cluster_flags.h"
#include "tools/command/compiler_program.h"
#include "tools/command/files_read.h"
#include "tools/command/program.h"
#include "tools/command/python_program.h"
#include "tools/command/ranks/ranks.h"
#include "tools/command/report.h"
#include "tools/command/run_flags.h"
#include "tools/command/subcommands.h"
#include "tools/command/train/train_flags.h"

namespace ingot {
namespace {

constexpr int kMaxRuns = 100'000'000;

void AddBundleAndJson(CLI::App& command, std::string& bundle, bool& json) {
  command.add_option("BUNDLE", bundle, "A file from `ingot compile`")->required()->type_name("");
  command.add_flag("--json", json, "Print one JSON object");
}

CLI::Option* AddWeights(CLI::App& command, RunFlags& flags) {
  return command
      .add_option("--weights", flags.weights,
                  "Other values for the model's weights: a safetensors file or a checkpoint")
      ->type_name("PATH");
}

CLI::App* AddRun(CLI::App& app, RunFlags& flags, std::vector<std::string>& output_paths) {
  CLI::App* command = app.add_subcommand("run", "Run a bundle");
  AddBundleAndJson(*command, flags.bundle, flags.json);
  AddRunFlags(*command, flags);
  AddWeights(*command, flags);
  AddRepeatable(*command, "-o,--output", output_paths, "FILE",
                "A .npz or .safetensors file, or .npy for one output. Default: print a summary. "
                "Repeat it, each time with --inputs, for successive calls that share their state");
  AddClusterFlags(*command, flags.cluster);
  return command->footer(Example("  ingot run model.ingot --input x=x.npy -o out.npz"));
}

CLI::App* AddBench(CLI::App& app, BenchFlags& flags) {
  CLI::App* command = app.add_subcommand("bench", "Time a bundle, on given or seeded inputs");
  AddBundleAndJson(*command, flags.run.bundle, flags.run.json);
  AddRunFlags(*command, flags.run);
  AddWeights(*command, flags.run);
  AddRepeatable(*command, "--dim", flags.dimensions, "NAME=SIZE",
                "A dynamic dimension of the seeded inputs. Default: 1")
      ->excludes("--input", "--inputs");
  command
      ->add_option("--entry", flags.entry,
                   "Of a training bundle: step, evaluate, ... Default: predict")
      ->type_name("NAME");
  command->add_option("--runs", flags.runs, "Timed runs. Default: 10 to 1000, for about 2 s")
      ->type_name("N")
      ->check(CLI::Range(1, kMaxRuns).description(""));
  command->add_option("--warmup", flags.warmup, "Untimed runs before them")
      ->type_name("N")
      ->check(CLI::Range(0, kMaxRuns).description(""))
      ->capture_default_str();
  command->add_flag("--kernels", flags.kernels,
                    "Also time each step, against this machine's roofline");
  command
      ->add_option("--unfused", flags.unfused,
                   "The same model compiled with -O0, to show each kernel's gain")
      ->type_name("BUNDLE")
      ->needs("--kernels");
  command->add_option("--trace", flags.trace, "Write a trace of a few more runs, for Perfetto")
      ->type_name("FILE");
  AddClusterFlags(*command, flags.run.cluster);
  return command->footer(Example("  ingot bench model.ingot --dim seq=128 --threads 2 --kernels"));
}

CLI::App* AddInspect(CLI::App& app, InspectFlags& flags) {
  CLI::App* command = app.add_subcommand("inspect", "Show what a bundle takes, gives and needs");
  AddBundleAndJson(*command, flags.bundle, flags.json);
  AddRepeatable(*command, "--dim", flags.dimensions, "NAME=SIZE",
                "Report memory and steps at this size. Default: the upper bound");
  command->add_flag("--steps", flags.steps,
                    "List what a call would launch, with its bytes, operations and CUDA blocks");
  command->add_option("--target", flags.target, "Which of several programs to describe")
      ->type_name("TARGET");
  command
      ->add_option(
          "--entry", flags.entry,
          "Which entry point to describe. Default: predict, or step where several devices train")
      ->type_name("NAME");
  command
      ->add_option("--html", flags.html,
                   "Also write a page of the graph, its fusions and its memory")
      ->type_name("FILE");
  command
      ->add_option("--profile", flags.profile, "Times for that page, from `bench --kernels --json`")
      ->type_name("FILE")
      ->needs("--html");
  return command->footer(Example("  ingot inspect model.ingot --dim batch=1 --dim seq=128"));
}

CLI::App* AddTrain(CLI::App& app, TrainFlags& flags) {
  CLI::App* command = app.add_subcommand("train", "Train a bundle that was compiled with --loss");
  AddBundleAndJson(*command, flags.run.bundle, flags.run.json);
  AddDeviceFlags(*command, flags.run);
  AddWeights(*command, flags.run);
  AddTrainFlags(*command, flags);
  AddClusterFlags(*command, flags.run.cluster);
  return command->footer(
      Example("  ingot train model.ingot --data 'train_*.tfrecords' --epochs 3 --lr 0.01 \\\n"
              "      --checkpoint-dir checkpoints --save weights.safetensors"));
}

CLI::App* AddReweight(CLI::App& app, RunFlags& flags, std::string& output) {
  CLI::App* command = app.add_subcommand("reweight", "Write a bundle again, with other weights");
  AddBundleAndJson(*command, flags.bundle, flags.json);
  AddWeights(*command, flags)->required();
  command->add_option("-o,--output", output, "The new bundle")->required()->type_name("FILE");
  return command->footer(
      Example("  ingot reweight model.ingot --weights checkpoints -o trained.ingot"));
}

Result<std::string> Reweight(const RunFlags& flags, const std::string& output) {
  // The output may be the bundle, which is how its weights are replaced.
  INGOT_RETURN_IF_ERROR(RefuseOverwriting(WeightFilesRead(*flags.weights), {{"-o", output}}));
  std::vector<std::string> notes;
  INGOT_RETURN_IF_ERROR(WriteWithWeights(flags.bundle, *flags.weights, output, notes));
  std::ranges::for_each(notes, PrintNote);
  return flags.json ? JsonText({{"bundle", output}}) : "";
}

// Returns the text for standard output.
Result<std::string> Dispatch(int argc, char** argv) {
  FollowSupervisor();
  CLI::App app("Ingot compiles ONNX models ahead of time, and runs them.", "ingot");
  app.set_version_flag("--version", std::format("ingot {}", kVersion));
  app.require_subcommand(0, 1);
  app.get_formatter()->enable_footer_formatting(false);
  for (const auto& [name, summary] : kCompilerSubcommands) {
    if (argc > 1 && std::strcmp(argv[1], name) == 0) return ExecuteCompiler(argv);
    app.add_subcommand(name, summary)->group("COMPILING");
  }
  RunFlags run_flags;
  std::vector<std::string> output_paths;
  BenchFlags bench_flags;
  InspectFlags inspect_flags;
  TrainFlags train_flags;
  RunFlags reweight_flags;
  std::string reweighted;
  const CLI::App* reweight = AddReweight(app, reweight_flags, reweighted)->group("COMPILING");
  const CLI::App* run = AddRun(app, run_flags, output_paths)->group("RUNNING");
  const CLI::App* bench = AddBench(app, bench_flags)->group("RUNNING");
  const CLI::App* inspect = AddInspect(app, inspect_flags)->group("RUNNING");
  const CLI::App* train = AddTrain(app, train_flags)->group("RUNNING");
  for (const auto& [name, summary] : kPythonSubcommands) {
    if (argc > 1 && std::strcmp(argv[1], name) == 0) return ExecutePython({argv, argv + argc});
    app.add_subcommand(name, summary)->group("RUNNING");
  }
  app.footer(
      Example("  ingot compile model.onnx -o model.ingot\n"
              "  ingot run model.ingot --input x=x.npy -o out.npz"));

  if (auto early = ParseFlags(app, argc, argv)) return *std::move(early);
  if (reweight->parsed()) return Reweight(reweight_flags, reweighted);
  if (run->parsed()) return Run(run_flags, output_paths);
  if (bench->parsed()) return Bench(bench_flags);
  if (inspect->parsed()) return Inspect(inspect_flags);
  if (train->parsed()) return Train(train_flags);
  return BadInput("a subcommand is required{}", Indented(app.help()));
}

}  // namespace
}  // namespace ingot

int main(int argc, char** argv) { return ingot::RunProgram(ingot::Dispatch, argc, argv); }
