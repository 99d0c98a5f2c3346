// `ingot train`.

#ifndef INGOT_TOOLS_COMMAND_TRAIN_TRAIN_H_
#define INGOT_TOOLS_COMMAND_TRAIN_TRAIN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "runtime/train/job.h"
#include "tools/command/subcommands.h"
#include "tools/command/train/data_flags.h"
#include "tools/command/train/server_options.h"

namespace ingot {

// Each number is within its flag's range.
struct TrainFlags {
  RunFlags run;
  train::Job job;  // What needs no more than parsing goes straight into this.

  DataFlags data;

  std::optional<double> learning_rate;
  std::optional<double> momentum;
  std::optional<double> beta1;
  std::optional<double> beta2;
  std::optional<double> epsilon;

  std::string schedule = "constant";
  std::optional<int64_t> decay_every;
  std::optional<double> decay_factor;
  std::optional<double> min_rate;

  std::optional<std::string> checkpoint_directory;
  std::optional<std::string> checkpoint_every;
  std::optional<int64_t> keep;
  std::optional<std::string> monitor;
  std::optional<std::string> log;
  std::optional<std::string> tensorboard;

  ServerFlags servers;
};

// Refuses flags that would have no effect on this bundle, or beside the others.
Result<train::Job> MakeJob(const TrainFlags& flags, const manifest::Training& training);

// Refuses outputs that would destroy what the run reads, or each other.
Status CheckOutputs(const TrainFlags& flags);

// Returns the text for standard output.
Result<std::string> Train(TrainFlags flags);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_TRAIN_TRAIN_H_
