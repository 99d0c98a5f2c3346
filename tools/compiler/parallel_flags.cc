#include "tools/compiler/parallel_flags.h"

#include "base/option.h"
#include "base/text/units.h"
#include "compiler/driver/parallel_options.h"
#include "tools/command/program.h"

namespace ingot {
namespace {

using Mode = ParallelOptions::Mode;

Result<Mode> ParseMode(const ParallelFlags& flags) {
  const bool has_strategy = !flags.shards.empty() || flags.strategy;
  const std::string name = flags.mode.value_or(has_strategy ? "semi-auto" : "data");
  if (name == "semi-auto") return Mode::kSemiAuto;
  if (name != "data" && name != "auto") {
    return BadInput("{}: '{}' is not one of data, semi-auto and auto", Option("parallel"), name);
  }
  if (has_strategy) {
    return BadInput("{} and {} are for {}, not {}", Option("shard"), Option("strategy"),
                    Option("parallel semi-auto"), name);
  }
  return name == "data" ? Mode::kData : Mode::kAuto;
}

}  // namespace

void AddParallelFlags(CLI::App& command, ParallelFlags& flags) {
  AddTextFlag(command, "--devices", flags.devices, "N", "Compile for this many ranks");
  AddTextFlag(command, "--mesh", flags.mesh, "NAME=SIZE,...",
              "The same, with the ranks along named axes");
  AddTextFlag(command, "--parallel", flags.mode, "data|semi-auto|auto",
              "How to split. Default: semi-auto with --shard or --strategy, else data");
  AddRepeatable(command, "--shard", flags.shards, "NODE=((2,4),(4,1))",
                "Slices of each axis of each of a node's inputs. NODE may be a glob");
  AddTextFlag(command, "--strategy", flags.strategy, "FILE", "The same for many nodes, as JSON");
  AddTextFlag(command, "--save-strategy", flags.strategy_output, "FILE",
              "Write the plan as a file for --strategy");
  AddTextFlag(command, "--device-memory", flags.device_memory, "SIZE",
              "The most that each device may need");
  command.add_flag("--shard-optimizer", flags.shard_optimizer,
                   "Divide the optimiser's state among the ranks that share a weight");
}

Status ParseParallelFlags(const ParallelFlags& flags, bool trains, ParallelOptions& options) {
  INGOT_ASSIGN_OR_RETURN(options.mode, ParseMode(flags));
  if (flags.devices) {
    INGOT_ASSIGN_OR_RETURN(options.devices,
                           ParseCount(*flags.devices, INGOT_OPTION("devices"), Mesh::kMaxRanks));
  }
  if (flags.mesh) {
    const Result<Mesh> mesh = Mesh::Parse(*flags.mesh);
    if (!mesh.ok()) return mesh.status().At(INGOT_OPTION("mesh"));
    options.mesh = *mesh;
  }
  if (flags.device_memory) {
    INGOT_ASSIGN_OR_RETURN(options.device_memory,
                           ParseSize(*flags.device_memory, INGOT_OPTION("device-memory")));
  }
  if (flags.shard_optimizer && (!trains || options.mode == Mode::kAuto)) {
    if (!trains) return BadInput("{} needs {}", Option("shard-optimizer"), Option("loss"));
    return BadInput("{} is what {} decides by {}", Option("shard-optimizer"),
                    Option("parallel auto"), Option("device-memory"));
  }
  options.shards = flags.shards;
  options.strategy_file = flags.strategy;
  options.strategy_output = flags.strategy_output;
  options.shard_optimizer = flags.shard_optimizer;
  return {};
}

}  // namespace ingot
