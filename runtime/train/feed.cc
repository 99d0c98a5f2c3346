#include "runtime/train/feed.h"

#include <algorithm>

#include "base/join.h"
#include "formats/training_abi.h"
#include "runtime/train/own_rows.h"

namespace ingot::train {
namespace {

constexpr int64_t kDefaultBatchSize = 32;

Result<int64_t> ChooseBatchSize(const RowBounds& rows, std::optional<int64_t> asked) {
  if (!asked) return std::clamp(kDefaultBatchSize, rows.min, rows.max);
  if (rows.fixed() || *asked <= rows.max) return *asked;
  return BadInput(
      "--batch-size {0}: the bundle is compiled for batches of at most {1}; compile it with --dim "
      "NAME=1..{0}, or make a step of several batches with --accumulate",
      *asked, rows.max);
}

Result<std::vector<data::Feature>> ListFeatures(const Trainer& trainer, const Job& job) {
  const manifest::EntryPoint& entry = trainer.step_entry_point();
  const manifest::Training& training = trainer.training();
  std::vector<data::Feature> features;
  for (const manifest::Port& port : entry.inputs) {
    if (IsAdded(port.name)) continue;
    data::Feature& feature = features.emplace_back(port.name, port.name, port.type);
    for (const manifest::ExpressionId id : std::span(port.shape).subspan(1)) {
      const manifest::Expression& size = entry.expressions[id];
      feature.shape.push_back(size.kind == manifest::Expression::Kind::kConstant ? size.value : -1);
    }
    if (port.name == training::kLabel && training.classes > 0) {
      feature.classes = {training.classes, training.class_axis, job.ignored_label};
    }
  }
  for (const auto& [input, key] : job.feature_keys) {
    const auto feature = std::ranges::find(features, input, &data::Feature::input);
    if (feature == features.end()) {
      return BadInput("--feature {}={}: there is no input '{}'; the inputs are: {}", input, key,
                      input, Join(features, ", ", &data::Feature::input));
    }
    feature->key = key;
  }
  return features;
}

// Has `feed` leave out the samples that the entry points of those names read on other ranks alone.
void ReadOwnRows(const Trainer& trainer, std::initializer_list<std::string_view> names,
                 data::BatchOptions& feed) {
  if (trainer.group().size() == 1) return;
  std::vector<const manifest::EntryPoint*> entries;
  for (const manifest::EntryPoint& entry : trainer.workspace().model().program().entry_points) {
    if (std::ranges::count(names, entry.name) > 0) entries.push_back(&entry);
  }
  feed.needed_rows = [entries, bounds = trainer.rows(),
                      &bundle = trainer.bundle()](int64_t samples) {
    return OwnRows(entries, bounds, bundle.mesh(), bundle.rank(), samples);
  };
}

}  // namespace

Result<data::BatchOptions> TrainingFeed(const Trainer& trainer, const Job& job) {
  data::BatchOptions feed{
      .globs = job.data, .images = job.images, .skip = job.skip, .shuffle = job.shuffle};
  feed.epochs = job.steps ? job.epochs : job.epochs.value_or(1);
  INGOT_ASSIGN_OR_RETURN(feed.features, ListFeatures(trainer, job));
  INGOT_ASSIGN_OR_RETURN(feed.batch_size, ChooseBatchSize(trainer.rows(), job.batch_size));
  feed.threads = job.reader_threads;
  ReadOwnRows(trainer, {training::kStep, training::kGradients}, feed);
  return feed;
}

data::BatchOptions EvaluationFeed(const Trainer& trainer, const data::BatchOptions& training,
                                  const Job& job) {
  data::BatchOptions feed{.globs = job.eval_data,
                          .features = training.features,
                          .images = training.images,
                          .batch_size = training.batch_size,
                          .shuffle = false,
                          .threads = training.threads};
  feed.images.random_crop = feed.images.random_flip = false;
  ReadOwnRows(trainer, {training::kEvaluate}, feed);
  return feed;
}

}  // namespace ingot::train
