#include "runtime/train/loop/checkpointer.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/option.h"
#include "runtime/comm/waiting.h"
#include "runtime/train/loop/facts.h"

namespace ingot::train {
namespace {

// If no thread can be started, whoever next asks for the outcome does the work.
constexpr std::launch kInBackground = std::launch::async | std::launch::deferred;

// Classes are numbered in the order of their names, so one new or renamed folder can move many.
Status CheckClassNumbers(std::span<const std::string> saved, std::span<const std::string> present) {
  for (int64_t before = 0; before < std::ssize(saved); ++before) {
    const int64_t now = std::ranges::find(present, saved[before]) - present.begin();
    if (now == before || now == std::ssize(present)) continue;
    return BadInput(
        "the folder '{}' was class {}, and would now be class {}; name the folders so that they "
        "keep their order, or give the checkpoint as {}, with another {}",
        saved[before], before, now, Option("weights"), Option("checkpoint-dir"));
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<Checkpointer>> Checkpointer::Open(const Job& job, const Bundle& bundle,
                                                         StateHolder& state,
                                                         comm::Membership* holders) {
  const comm::Waiting waiting(holders, "the opening of the checkpoints");
  INGOT_ASSIGN_OR_RETURN(auto directory,
                         checkpoint::Directory::Open(job.checkpoints->directory, holders));
  return std::unique_ptr<Checkpointer>(
      new Checkpointer(job, bundle, state, holders, std::move(directory)));
}

Result<std::optional<Progress>> Checkpointer::Resume(data::BatchOptions& feed,
                                                     std::vector<std::string>& notes) {
  INGOT_ASSIGN_OR_RETURN(header_, DescribeModel(bundle_));
  INGOT_ASSIGN_OR_RETURN(header_.order, OrderFacts(feed));
  header_.settings = SettingsFacts(bundle_, job_, feed);
  header_.seed = feed.seed;
  header_.classes = feed.class_names;

  const auto read_newest = [&] {
    const comm::Waiting waiting(holders_, "the reading of the newest checkpoint");
    return directory_.ReadNewest();
  };
  INGOT_ASSIGN_OR_RETURN(const auto newest, read_newest());
  for (const std::string& skipped : newest.skipped) notes.push_back("skipped " + skipped);
  if (!newest.checkpoint) return std::optional<Progress>();
  const checkpoint::Checkpoint& saved = *newest.checkpoint;
  const std::string folder = directory_.FolderOf(saved.header.step);
  const std::string place = std::format("cannot resume from '{}'", folder);
  INGOT_RETURN_IF_ERROR(CheckBelongs(saved).At(place));
  INGOT_RETURN_IF_ERROR(state_.Restore(saved.header.step, saved.tensors).At(place));
  notes.push_back(std::format("resuming after step {}, from '{}'", saved.header.step, folder));
  if (job_.has_named_weights) {
    notes.back() += std::format(", which takes the place of {}", Option("weights"));
  } else if (StartedElsewhere(saved.header, header_)) {
    notes.back() += ", whose run started from other weights than this bundle's";
  }
  return Adopt(saved.header, feed, notes);
}

Status Checkpointer::CheckBelongs(const checkpoint::Checkpoint& saved) const {
  if (const auto differences = ModelDifferences(saved.header, header_); !differences.empty()) {
    return BadInput(
        "it is a checkpoint of another model or optimiser; use the bundle that wrote it, with the "
        "same {}, or another {}. They differ in:{}",
        Option("weights"), Option("checkpoint-dir"), ListText(differences));
  }
  INGOT_RETURN_IF_ERROR(CheckClassNumbers(saved.header.classes, header_.classes));
  if (!job_.has_named_weights || !StartedElsewhere(saved.header, header_) ||
      HasWeights(bundle_, saved.tensors)) {
    return {};
  }
  return BadInput(
      "its run started from other weights than {0} gives; leave {0} out to resume that run, or "
      "name another {1} to start from these",
      Option("weights"), Option("checkpoint-dir"));
}

Progress Checkpointer::Adopt(const checkpoint::Header& saved, data::BatchOptions& feed,
                             std::vector<std::string>& notes) {
  Progress progress = Progress::Of(saved);
  saved_step_ = saved.step;
  header_.best = saved.best;
  header_.seed = feed.seed = job_.seed.value_or(saved.seed);

  if (const auto differences = Differences(saved.settings, header_.settings);
      !differences.empty()) {
    notes.push_back("the settings have changed, and the new ones hold:" + ListText(differences));
  }
  // A checkpoint records less if it is from an earlier release, or from a caller's own loop.
  checkpoint::Facts order = header_.order;
  std::erase_if(order, [&](const auto& fact) { return !saved.order.contains(fact.first); });
  std::vector<std::string> reordered = Differences(saved.order, order);
  if (feed.seed != saved.seed) {
    reordered.push_back(
        std::format("{}: {} in the checkpoint, {} now", Option("seed"), saved.seed, feed.seed));
  }
  if (!reordered.empty()) {
    progress.next.sample = 0;
    // Other data has losses of its own.
    if (!progress.health.last_healthy_step) progress.health = {};
    notes.push_back(std::format(
        "the data or its order has changed, so epoch {} starts from its first sample:{}",
        saved.epoch + 1, ListText(reordered)));
  }
  feed.start = progress.next;
  return progress;
}

Status Checkpointer::Stepped(const Progress& progress) {
  StartPruning(progress);
  const std::optional<int64_t> every = job_.checkpoints->every_steps;
  return every && progress.steps % *every == 0 ? StartWriting(progress) : Status();
}

bool Checkpointer::IsDue() const {
  if (writing_.valid()) {
    if (writing_.wait_for(Seconds(0)) == std::future_status::timeout) return false;
    if (!writing_.get().ok()) return true;
  }
  const CheckpointPolicy& policy = *job_.checkpoints;
  return !policy.every_steps && Clock::now() - saved_at_ >= policy.every;
}

Status Checkpointer::Finish(const Progress& progress) {
  StartPruning(progress);
  INGOT_RETURN_IF_ERROR(AwaitWriting());
  INGOT_ASSIGN_OR_RETURN(const std::optional<int64_t> saved, directory_.NewestStep(progress.steps));
  if (saved.value_or(0) == progress.steps) return {};
  INGOT_RETURN_IF_ERROR(Write(progress));
  StartPruning(progress);
  return AwaitWriting();
}

checkpoint::Header Checkpointer::HeaderAt(const Progress& progress) const {
  checkpoint::Header header = header_;
  progress.WriteTo(header);
  return header;
}

Status Checkpointer::AwaitWriting() {
  if (!writing_.valid()) return {};
  const comm::Waiting waiting(holders_, "the writing of a checkpoint");
  return std::exchange(writing_, {}).get();
}

Status Checkpointer::StartWriting(const Progress& progress) {
  // No more than one copy of the state is in memory.
  INGOT_RETURN_IF_ERROR(AwaitWriting());
  return progress.steps == saved_step_ ? Status() : Write(progress);
}

Status Checkpointer::Write(const Progress& progress) {
  INGOT_ASSIGN_OR_RETURN(std::vector<Tensor> tensors, state_.CopyPart());
  saved_step_ = progress.steps;
  saved_best_step_ = job_.monitor.keeps_checkpoint ? header_.best.step : 0;
  saved_at_ = Clock::now();
  pruning_is_due_ = true;
  // The tensors are moved into a temporary, to be freed as soon as they are written.
  const auto state =
      std::make_shared<checkpoint::Checkpoint>(HeaderAt(progress), std::move(tensors));
  writing_ = std::async(kInBackground,
                        [this, state] { return directory_.Write(std::exchange(*state, {})); });
  return {};
}

void Checkpointer::StartPruning(const Progress& present) {
  if (!std::exchange(pruning_is_due_, false) || !writing_.valid()) return;
  const int64_t healthy = present.health.last_healthy_step.value_or(present.steps);
  writing_ = std::async(kInBackground, [this, write = writing_, step = saved_step_, healthy,
                                        best = saved_best_step_] {
    return write.get().ok() ? directory_.Prune(step, healthy, job_.checkpoints->keep, best)
                            : write.get();
  });
}

}  // namespace ingot::train
