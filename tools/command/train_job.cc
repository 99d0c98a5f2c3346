// From the flags of `ingot train` to a job.

#include <algorithm>
#include <ranges>

#include "base/glob.h"
#include "base/join.h"
#include "base/overwrite.h"
#include "base/units.h"
#include "formats/tensor_file.h"
#include "runtime/checkpoint/directory.h"
#include "runtime/train/hyperparameters.h"
#include "tools/command/files_read.h"
#include "tools/command/train.h"

namespace ingot {
namespace {

using train::Schedule;

Result<std::vector<int64_t>> ParseStoredShape(std::string_view text) {
  std::vector<int64_t> shape;
  for (const auto part : std::views::split(text, 'x')) {
    const Result<int> size = ParseCount({part.begin(), part.end()}, "", UINT16_MAX);
    shape.push_back(size.ok() ? *size : 0);
  }
  if (shape.size() == 3 && std::ranges::min(shape) > 0) return shape;
  return BadInput("--stored-shape takes three sizes, as in 256x256x3, not '{}'", text);
}

Status SetData(const TrainFlags& flags, const manifest::Training& training, train::Job& job) {
  for (const std::string& argument : flags.features) {
    const size_t separator = argument.find('=');
    if (separator == std::string::npos)
      return BadInput("--feature takes INPUT=KEY, not '{}'", argument);
    const std::string input = argument.substr(0, separator);
    if (!job.feature_keys.emplace(input, argument.substr(separator + 1)).second) {
      return BadInput("--feature names input '{}' twice", input);
    }
  }
  if (flags.stored_shape) {
    INGOT_ASSIGN_OR_RETURN(job.images.stored_shape, ParseStoredShape(*flags.stored_shape));
  }
  if (flags.mean) {
    INGOT_ASSIGN_OR_RETURN(job.images.mean, ReadTensor(*flags.mean, "mean"));
  }
  if (flags.ignored_label && training.classes == 0) {
    return BadInput("--ignore-label is for softmax-cross-entropy, and the bundle's loss is {}",
                    training.loss);
  }
  job.ignored_label = flags.ignored_label.value_or(job.ignored_label);
  return {};
}

Status SetOptimizer(const TrainFlags& flags, const std::string& optimizer,
                    train::Hyperparameters& values) {
  const bool adam = train::IsAdam(optimizer);
  values.learning_rate =
      flags.learning_rate.value_or(train::DefaultHyperparameters(optimizer).learning_rate);
  if (!adam && (flags.beta1 || flags.beta2 || flags.epsilon)) {
    return BadInput(
        "--beta1, --beta2 and --epsilon are for adamw, and the bundle's optimiser is {}",
        optimizer);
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
  return BadInput("--momentum {} would have no effect on the bundle's optimiser, {}; {}", momentum,
                  optimizer, adam ? "use --beta1" : "compile the model with --optimizer momentum");
}

Status SetSchedule(const TrainFlags& flags, double peak, Schedule& schedule) {
  const auto name = std::ranges::find(Schedule::kDecayNames, flags.schedule);
  if (name == Schedule::kDecayNames.end()) {
    return BadInput("--schedule takes one of {}, not '{}'", Join(Schedule::kDecayNames, ", "),
                    flags.schedule);
  }
  schedule.decay = static_cast<Schedule::Decay>(name - Schedule::kDecayNames.begin());
  const bool stepwise = schedule.decay == Schedule::Decay::kStep;
  if (stepwise && !flags.decay_every) return BadInput("--schedule step needs --decay-every N");
  if (!stepwise && (flags.decay_every || flags.decay_factor)) {
    return BadInput("--decay-every and --decay-factor need --schedule step");
  }
  schedule.decay_every = flags.decay_every.value_or(schedule.decay_every);
  schedule.decay_factor = flags.decay_factor.value_or(schedule.decay_factor);
  schedule.min_rate = flags.min_rate.value_or(0);
  if (schedule.min_rate > 0 && schedule.decay == Schedule::Decay::kConstant) {
    return BadInput("--min-lr needs --schedule step or cosine");
  }
  if (schedule.min_rate <= peak) return {};
  return BadInput("--min-lr {} is above the learning rate, {}", schedule.min_rate, peak);
}

Status SetCheckpoints(const TrainFlags& flags, train::CheckpointPolicy& policy) {
  policy.directory = *flags.checkpoint_directory;
  policy.keep = flags.keep.value_or(policy.keep);
  if (!flags.checkpoint_every) return {};
  const std::string& every = *flags.checkpoint_every;
  if (every.find_first_not_of("-0123456789") == std::string::npos) {
    INGOT_ASSIGN_OR_RETURN(policy.every_steps, ParseCount(every, "--checkpoint-every"));
  } else {
    INGOT_ASSIGN_OR_RETURN(policy.every, ParseDuration(every, "--checkpoint-every"));
  }
  return {};
}

Result<std::vector<NamedPath>> TrainingInputs(const TrainFlags& flags) {
  std::vector<NamedPath> inputs = FilesRead(flags.run);
  inputs.push_back({"--mean", flags.mean});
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
  if (flags.job.save) add_checkpoints(("." / std::filesystem::path(*flags.job.save)).parent_path());
  return inputs;
}

}  // namespace

Result<train::Job> MakeJob(const TrainFlags& flags, const manifest::Training& training) {
  train::Job job = flags.job;
  INGOT_RETURN_IF_ERROR(SetData(flags, training, job));
  INGOT_RETURN_IF_ERROR(SetOptimizer(flags, training.optimizer, job.hyperparameters));
  INGOT_RETURN_IF_ERROR(SetSchedule(flags, job.hyperparameters.learning_rate, job.schedule));
  job.has_named_weights = flags.run.weights.has_value();
  if (flags.checkpoint_directory) {
    job.checkpoints = train::CheckpointPolicy();
    INGOT_RETURN_IF_ERROR(SetCheckpoints(flags, *job.checkpoints));
  }
  return job;
}

Status CheckOutputs(const TrainFlags& flags) {
  const std::optional<std::string>& save = flags.job.save;
  std::vector<NamedPath> files = {{"--log", flags.log}, {"--save", save}};
  if (save && save->ends_with(".onnx")) files.push_back({"--save's data", *save + ".data"});
  INGOT_ASSIGN_OR_RETURN(const std::vector<NamedPath> inputs, TrainingInputs(flags));
  INGOT_RETURN_IF_ERROR(RefuseOverwriting(inputs, files));

  // The two folders only gain files, and may be one.
  for (const NamedPath& folder : {NamedPath{"--checkpoint-dir", flags.checkpoint_directory},
                                  NamedPath{"--tensorboard", flags.tensorboard}}) {
    for (const NamedPath& file : files)
      INGOT_RETURN_IF_ERROR(RefuseOverwriting({}, {folder, file}));
  }
  return {};
}

}  // namespace ingot
