// From the flags of `ingot train` to a job.

#include <algorithm>

#include "base/files/glob.h"
#include "base/files/overwrite.h"
#include "base/option.h"
#include "base/text/join.h"
#include "base/text/units.h"
#include "formats/manifest/training_abi.h"
#include "runtime/checkpoint/directory.h"
#include "runtime/train/hyperparameters.h"
#include "tools/command/files_read.h"
#include "tools/command/train/train.h"

namespace ingot {
namespace {

using train::Schedule;

Status SetOptimizer(const TrainFlags& flags, const std::string& optimizer,
                    train::Hyperparameters& values) {
  const bool adam = train::IsAdam(optimizer);
  values.learning_rate =
      flags.learning_rate.value_or(train::DefaultHyperparameters(optimizer).learning_rate);
  if (!adam && (flags.beta1 || flags.beta2 || flags.epsilon)) {
    return BadInput("{}, {} and {} are for adam and adamw, and the bundle's optimiser is {}",
                    Option("beta1"), Option("beta2"), Option("epsilon"), optimizer);
  }
  values.beta1 = flags.beta1.value_or(values.beta1);
  values.beta2 = flags.beta2.value_or(values.beta2);
  values.epsilon = flags.epsilon.value_or(values.epsilon);

  if (train::HasMomentum(optimizer)) {
    values.momentum = flags.momentum.value_or(values.momentum);
    return {};
  }
  values.momentum = 0;
  const double momentum = flags.momentum.value_or(0);
  if (momentum == 0 || (adam && momentum == values.beta1)) return {};
  return BadInput("{} would have no effect on the bundle's optimiser, {}; {}",
                  Option(std::format("momentum {}", momentum)), optimizer,
                  adam ? std::format("use {}", Option("beta1"))
                       : std::format("compile the model with {}", Option("optimizer momentum")));
}

Status SetSchedule(const TrainFlags& flags, double peak, Schedule& schedule) {
  const auto name = std::ranges::find(Schedule::kDecayNames, flags.schedule);
  if (name == Schedule::kDecayNames.end()) {
    return BadInput("{} takes one of {}, not '{}'", Option("schedule"),
                    Join(Schedule::kDecayNames, ", "), flags.schedule);
  }
  schedule.decay = static_cast<Schedule::Decay>(name - Schedule::kDecayNames.begin());
  const bool stepwise = schedule.decay == Schedule::Decay::kStep;
  if (stepwise && !flags.decay_every)
    return BadInput("{} needs {}", Option("schedule step"), Option("decay-every N"));
  if (!stepwise && (flags.decay_every || flags.decay_factor)) {
    return BadInput("{} and {} need {}", Option("decay-every"), Option("decay-factor"),
                    Option("schedule step"));
  }
  schedule.decay_every = flags.decay_every.value_or(schedule.decay_every);
  schedule.decay_factor = flags.decay_factor.value_or(schedule.decay_factor);
  schedule.min_rate = flags.min_rate.value_or(0);
  if (schedule.min_rate > 0 && schedule.decay == Schedule::Decay::kConstant) {
    return BadInput("{} needs {}, cosine or linear", Option("min-lr"), Option("schedule step"));
  }
  if (schedule.min_rate <= peak) return {};
  return BadInput("{} is above the learning rate, {}",
                  Option(std::format("min-lr {}", schedule.min_rate)), peak);
}

Status SetCheckpoints(const TrainFlags& flags, train::CheckpointPolicy& policy) {
  policy.directory = *flags.checkpoint_directory;
  policy.keep = flags.keep.value_or(policy.keep);
  if (!flags.checkpoint_every) return {};
  const std::string& every = *flags.checkpoint_every;
  if (every.find_first_not_of("-0123456789") == std::string::npos) {
    INGOT_ASSIGN_OR_RETURN(policy.every_steps, ParseCount(every, INGOT_OPTION("checkpoint-every")));
  } else {
    INGOT_ASSIGN_OR_RETURN(policy.every, ParseDuration(every, INGOT_OPTION("checkpoint-every")));
  }
  return {};
}

Status SetMonitor(const TrainFlags& flags, const manifest::Training& training,
                  train::Monitor& monitor) {
  using train::Monitor;
  if (!flags.monitor) return {};
  if (!monitor.is_active())
    return BadInput("{} needs {}, {} or {}", Option("monitor"), Option("keep-best"),
                    Option("save-best"), Option("patience"));
  const auto name = std::ranges::find(Monitor::kMetricNames, *flags.monitor);
  if (name == Monitor::kMetricNames.end()) {
    return BadInput("{} takes one of {}, not '{}'", Option("monitor"),
                    Join(Monitor::kMetricNames, ", "), *flags.monitor);
  }
  monitor.metric = static_cast<Monitor::Metric>(name - Monitor::kMetricNames.begin());
  if (monitor.metric == Monitor::Metric::kLoss || training.loss == training::kBinaryCrossEntropy ||
      (monitor.metric == Monitor::Metric::kAccuracy && training.classes > 0)) {
    return {};
  }
  return BadInput("{}: the bundle's loss, {}, has no {}", Option("monitor"), training.loss, *name);
}

Result<std::vector<NamedPath>> TrainingInputs(const TrainFlags& flags) {
  std::vector<NamedPath> inputs = FilesRead(flags.run);
  inputs.push_back({INGOT_OPTION("mean"), flags.data.mean});
  inputs.push_back({INGOT_OPTION("std"), flags.data.deviation});
  for (const auto* globs : {&flags.job.data, &flags.job.eval_data}) {
    if (globs->empty()) continue;
    INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> files, FindFiles(*globs));
    for (const std::string& file : files) inputs.push_back({"the data", file});
  }
  const auto add_checkpoints = [&](const std::filesystem::path& folder) {
    for (const std::string& file : checkpoint::Directory::FilesIn(folder)) {
      inputs.push_back({"a checkpoint", file});
    }
  };
  if (flags.checkpoint_directory) add_checkpoints(*flags.checkpoint_directory);
  // --save may name a shard of another run's.
  for (const std::optional<std::string>& save : {flags.job.save, flags.job.monitor.save}) {
    if (save) add_checkpoints(("." / std::filesystem::path(*save)).parent_path());
  }
  return inputs;
}

}  // namespace

Result<train::Job> MakeJob(const TrainFlags& flags, const manifest::Training& training) {
  train::Job job = flags.job;
  INGOT_RETURN_IF_ERROR(ApplyDataFlags(flags.data, training, job));
  INGOT_RETURN_IF_ERROR(SetOptimizer(flags, training.optimizer, job.hyperparameters));
  INGOT_RETURN_IF_ERROR(SetSchedule(flags, job.hyperparameters.learning_rate, job.schedule));
  INGOT_RETURN_IF_ERROR(SetMonitor(flags, training, job.monitor));
  job.has_named_weights = flags.run.weights.has_value();
  if (flags.checkpoint_directory) {
    job.checkpoints = train::CheckpointPolicy();
    INGOT_RETURN_IF_ERROR(SetCheckpoints(flags, *job.checkpoints));
  }
  return job;
}

Status CheckOutputs(const TrainFlags& flags) {
  const std::optional<std::string>& save = flags.job.save;
  const std::optional<std::string>& best = flags.job.monitor.save;
  std::vector<NamedPath> files = {{INGOT_OPTION("log"), flags.log},
                                  {INGOT_OPTION("save"), save},
                                  {INGOT_OPTION("save-best"), best}};
  if (best && best->ends_with(".onnx"))
    files.push_back({std::format("{}'s data", Option("save-best")), *best + ".data"});
  if (save && save->ends_with(".onnx"))
    files.push_back({std::format("{}'s data", Option("save")), *save + ".data"});
  INGOT_ASSIGN_OR_RETURN(const std::vector<NamedPath> inputs, TrainingInputs(flags));
  INGOT_RETURN_IF_ERROR(RefuseOverwriting(inputs, files));

  // The two folders only gain files, and may be one.
  for (const NamedPath& folder :
       {NamedPath{INGOT_OPTION("checkpoint-dir"), flags.checkpoint_directory},
        NamedPath{INGOT_OPTION("tensorboard"), flags.tensorboard}}) {
    for (const NamedPath& file : files)
      INGOT_RETURN_IF_ERROR(RefuseOverwriting({}, {folder, file}));
  }
  return {};
}

}  // namespace ingot
