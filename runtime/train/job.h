// All that a user says about a training run.

#ifndef INGOT_RUNTIME_TRAIN_JOB_H_
#define INGOT_RUNTIME_TRAIN_JOB_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text/units.h"
#include "runtime/data/batches.h"
#include "runtime/train/added_inputs.h"
#include "runtime/train/schedule.h"

namespace ingot::train {

struct CheckpointPolicy {
  std::string directory;
  std::optional<int64_t> every_steps;
  Seconds every = std::chrono::minutes(5);  // Unless by steps.
  int64_t keep = 3;
};

// What a run does about its evaluations' results.
struct Monitor {
  enum class Metric : uint8_t { kLoss, kAccuracy, kAuc };
  static constexpr std::array<std::string_view, 3> kMetricNames = {"loss", "accuracy", "auc"};

  bool is_active() const { return keeps_checkpoint || save || patience; }
  std::string_view metric_name() const { return kMetricNames[static_cast<size_t>(metric)]; }

  Metric metric = Metric::kLoss;
  bool keeps_checkpoint = false;    // Of the best step.
  std::optional<std::string> save;  // Gets the weights of the best step.
  std::optional<int64_t> patience;  // So many evaluations without a new best end the run.
};

// What the user says about the data for one input.
struct InputOptions {
  std::optional<std::string> key;  // By default the input's own name.
  data::Feature::Role role = data::Feature::Role::kUnspecified;
  std::optional<bool> channels_first;
  std::optional<bool> takes_nearest;
  data::Feature::Stored stored;
  double scale = 1;
  std::optional<double> padding;
  bool is_mask = false;
  std::string flag;  // One that has named the input, for a message.
};

// Every count but `skip` and `reader_threads` is positive.
struct Job {
  std::vector<std::string> data;  // Globs.
  std::vector<std::string> eval_data;
  std::map<std::string, InputOptions> inputs;
  data::ImageOptions images;
  int64_t skip = 0;
  int64_t ignored_label = kDefaultIgnoredLabel;
  int reader_threads = 0;  // As data::BatchOptions::threads.
  bool shuffle = true;
  bool drops_last = false;
  std::optional<uint64_t> seed;  // By default the checkpoint's, or else 0.

  std::optional<int64_t> batch_size;
  int64_t accumulate = 1;          // The batches in a step.
  bool separates_batches = false;  // See Trainer.

  // The run ends at whichever comes first, or with neither after one epoch.
  std::optional<int64_t> epochs;
  std::optional<int64_t> steps;

  std::optional<int64_t> eval_every;  // In steps. By default, after each epoch.
  Monitor monitor;

  Hyperparameters hyperparameters;  // With the learning rate at its peak.
  Schedule schedule;

  std::optional<CheckpointPolicy> checkpoints;
  std::optional<std::string> save;
  // Whether the user has named the starting weights. A checkpoint must then descend from those.
  bool has_named_weights = false;

  // `step` goes from 1 to `last_step`.
  Hyperparameters HyperparametersOf(int64_t step, int64_t last_step) const {
    Hyperparameters result = hyperparameters;
    result.learning_rate = schedule.Rate(result.learning_rate, step, last_step);
    return result;
  }
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_JOB_H_
