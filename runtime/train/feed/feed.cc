#include "runtime/train/feed/feed.h"

#include <algorithm>
#include <utility>

#include "base/option.h"
#include "base/text/join.h"
#include "base/text/units.h"
#include "formats/manifest/training_abi.h"
#include "runtime/data/sources/image_folder.h"
#include "runtime/train/feed/features.h"
#include "runtime/train/feed/own_rows.h"
#include "runtime/train/feed/padding_check.h"

namespace ingot::train {
namespace {

constexpr int64_t kDefaultBatchSize = 32;
// Records are often stored with a margin for cropping. The photographs in a folder have any size.
constexpr double kLeastCentreOfRecords = 0.25;

Result<int64_t> ChooseBatchSize(const RowBounds& rows, std::optional<int64_t> asked) {
  if (!asked) return std::clamp(kDefaultBatchSize, rows.min, rows.max);
  if (rows.fixed() || *asked <= rows.max) return *asked;
  return BadInput(
      "{}: the bundle is compiled for batches of at most {}; compile it with {}, or make a step of "
      "several batches with {}",
      Option(std::format("batch-size {}", *asked)), rows.max,
      Option(std::format("dim NAME=1..{}", *asked)), Option("accumulate"));
}

// A step gives the result of one large batch, so its batches are joined where samples affect each
// other.
Status KeepStepsWhole(const Trainer& trainer, const Job& job, Feed& feed) {
  if (feed.mixing.empty()) return {};
  manifest::BatchUse use = BatchUseOf(trainer.training(), training::kStep);
  use.mixing = feed.mixing;
  if (feed.batches_per_step == 1 || job.separates_batches) {
    return CheckBatchSize(feed.batch_size, trainer.rows(), use);
  }
  const std::string other_way = std::format(
      "with {} each batch runs by itself, and has its own statistics", Option("separate-batches"));
  feed.batch_size *= std::exchange(feed.batches_per_step, 1);
  if (const Status fits = CheckBatchSize(feed.batch_size, trainer.rows(), use); !fits.ok()) {
    return BadInput("{}: {}; {}", Option("accumulate"), fits.message(), other_way);
  }
  feed.notes.push_back(
      std::format("{}, so each step runs as one batch of {}, which takes more memory; {}",
                  feed.mixing, feed.batch_size, other_way));
  return {};
}

Result<std::vector<std::string>> FindClasses(std::span<const std::string> globs,
                                             const Trainer& trainer) {
  INGOT_ASSIGN_OR_RETURN(std::vector<std::string> names, data::ListClasses(globs));
  const manifest::Training& training = trainer.training();
  if (!names.empty() && training.loss == training::kSquaredError) {
    return BadInput("a folder gives the numbers of classes, which are no target for {}",
                    Option("loss mse"));
  }
  const int64_t classes = training.loss == training::kBinaryCrossEntropy ? 2 : training.classes;
  if (classes == 0 || std::ssize(names) <= classes) return names;
  return BadInput("the model has {} classes, and {} has {} subfolders: {}", classes,
                  QuoteFirstFew(globs), names.size(), QuoteFirstFew(names));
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

Result<Feed> TrainingFeed(const Trainer& trainer, const Job& job) {
  Feed feed{{.globs = job.data,
             .images = job.images,
             .skip = job.skip,
             .shuffle = job.shuffle,
             .threads = job.reader_threads,
             .drops_last = job.drops_last},
            job.accumulate,
            BatchUseOf(trainer.training(), training::kStep).mixing};
  feed.epochs = job.steps ? job.epochs : job.epochs.value_or(1);
  INGOT_ASSIGN_OR_RETURN(feed.features, ListFeatures(trainer, job));
  INGOT_ASSIGN_OR_RETURN(feed.batch_size, ChooseBatchSize(trainer.rows(), job.batch_size));
  INGOT_RETURN_IF_ERROR(KeepStepsWhole(trainer, job, feed));
  INGOT_ASSIGN_OR_RETURN(feed.class_names, FindClasses(job.data, trainer));
  if (job.images.resize == 0 && !job.images.random_crop)
    feed.images.least_centre = feed.class_names.empty() ? kLeastCentreOfRecords : 1;
  ReadOwnRows(trainer, {training::kStep, training::kGradients}, feed);
  return feed;
}

Status PlanPadding(Trainer& trainer, const Job& job, Feed& feed) {
  const auto varies = [](const data::Feature& each) {
    return std::ranges::count(each.shape, data::kAnySize) > 0;
  };
  const auto is_mask = [&](const data::Feature& each) { return IsMask(each, job); };
  const bool is_asked_for = std::ranges::any_of(
      job.inputs, [](const auto& input) { return input.second.padding.has_value(); });
  std::optional<bool> is_ignored;
  if (std::ranges::any_of(feed.features, varies)) {
    INGOT_ASSIGN_OR_RETURN(is_ignored, IgnoresPadding(trainer, feed));
  }
  const bool is_usual =
      !trainer.training().tokens.empty() || std::ranges::any_of(feed.features, is_mask);
  feed.pads = is_asked_for || is_ignored.value_or(is_usual);
  // A mask of another name may be true for the padding instead.
  for (data::Feature& feature : feed.features) {
    if (feature.if_absent == data::Feature::IfAbsent::kOnesIfUnpadded && !is_mask(feature) &&
        is_ignored != true) {
      feature.if_absent = data::Feature::IfAbsent::kRefuse;
    }
  }
  if (!is_asked_for || is_ignored.value_or(is_usual) || !feed.mixing.empty() ||
      std::ranges::none_of(feed.features, varies)) {
    return {};
  }
  feed.mixing = "the model's result depends on how far a batch is padded";
  return KeepStepsWhole(trainer, job, feed);
}

Status CheckLastBatch(const Trainer& trainer, std::string_view entry_point, int64_t samples,
                      int64_t batch_size) {
  const Status fits = CheckBatchSize((samples - 1) % batch_size + 1, trainer.rows(),
                                     BatchUseOf(trainer.training(), entry_point));
  if (fits.ok()) return {};
  return BadInput(
      "the last batch of {} is short: {}{}", FormatCount(samples, "record"), fits.message(),
      entry_point == training::kEvaluate ? "" : std::format(", or give {}", Option("drop-last")));
}

Result<data::BatchOptions> EvaluationFeed(const Trainer& trainer, const Feed& training,
                                          const Job& job) {
  data::BatchOptions feed{.globs = job.eval_data,
                          .features = training.features,
                          .images = training.images,
                          .shuffle = false,
                          .threads = training.threads,
                          .pads = training.pads,
                          .class_names = training.class_names};
  INGOT_ASSIGN_OR_RETURN(feed.batch_size, ChooseBatchSize(trainer.rows(), job.batch_size));
  // Where the loss depends on the batch, it must not depend on how a step's was given.
  if (!BatchUseOf(trainer.training(), training::kEvaluate).mixing.empty() || training.pads)
    feed.batch_size = training.batch_size;
  feed.images.random_crop = feed.images.random_flip = false;
  ReadOwnRows(trainer, {training::kEvaluate}, feed);
  if (!feed.class_names.empty()) return feed;
  // With no names to go by, a class that the folder lacks would shift the numbers of the others.
  INGOT_ASSIGN_OR_RETURN(feed.class_names, FindClasses(job.eval_data, trainer));
  if (feed.class_names.empty() || std::ssize(feed.class_names) >= trainer.training().classes)
    return feed;
  return BadInput(
      "{} has subfolders for {} of the model's {} classes, so their numbers are unknown",
      Option("eval-data"), feed.class_names.size(), trainer.training().classes);
}

}  // namespace ingot::train
