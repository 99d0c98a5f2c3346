#include "runtime/train/checkpointer.h"

#include <algorithm>
#include <span>

#include "base/join.h"
#include "runtime/train/facts.h"
#include "runtime/train/snapshot.h"

namespace ingot::train {
namespace {

constexpr size_t kDifferencesShown = 12;

// Each on a line of its own.
std::string ListText(std::span<const std::string> lines) {
  const size_t shown = std::min(lines.size(), kDifferencesShown);
  const std::string text = "\n  " + Join(lines.first(shown), "\n  ");
  return shown == lines.size() ? text
                               : std::format("{}\n  and {} more", text, lines.size() - shown);
}

}  // namespace

Result<std::unique_ptr<Checkpointer>> Checkpointer::Open(const Job& job, Trainer& trainer) {
  INGOT_ASSIGN_OR_RETURN(auto directory, checkpoint::Directory::Open(job.checkpoints->directory));
  return std::unique_ptr<Checkpointer>(new Checkpointer(job, trainer, std::move(directory)));
}

Result<std::optional<double>> Checkpointer::Resume(data::BatchOptions& feed,
                                                   std::vector<std::string>& notes) {
  INGOT_ASSIGN_OR_RETURN(header_.model, ModelFacts(trainer_.bundle()));
  INGOT_ASSIGN_OR_RETURN(header_.order, OrderFacts(feed));
  header_.settings = SettingsFacts(trainer_.bundle(), job_, feed);
  header_.seed = feed.seed;

  INGOT_ASSIGN_OR_RETURN(const auto newest, directory_.ReadNewest());
  for (const std::string& skipped : newest.skipped) notes.push_back("skipped " + skipped);
  if (!newest.checkpoint) return std::nullopt;
  const int64_t step = newest.checkpoint->header.step;
  const std::string folder = directory_.FolderOf(step);
  notes.push_back(std::format("resuming after step {}, from '{}'", step, folder));
  INGOT_RETURN_IF_ERROR(
      Restore(*newest.checkpoint, feed, notes).At(std::format("cannot resume from '{}'", folder)));
  return newest.checkpoint->header.loss;
}

Status Checkpointer::Restore(const checkpoint::Checkpoint& saved, data::BatchOptions& feed,
                             std::vector<std::string>& notes) {
  const checkpoint::Header& header = saved.header;
  if (const auto differences = Differences(header.model, header_.model); !differences.empty()) {
    return BadInput(
        "it is a checkpoint of another model or optimiser; use the bundle that wrote it, or "
        "another --checkpoint-dir. They differ in:{}",
        ListText(differences));
  }
  INGOT_RETURN_IF_ERROR(RestoreState(trainer_, saved.tensors));
  trainer_.set_steps(header.step);
  header_.step = saved_step_ = header.step;
  header_.seed = feed.seed = job_.seed.value_or(header.seed);
  feed.start = {header.epoch, header.sample};

  if (const auto differences = Differences(header.settings, header_.settings);
      !differences.empty()) {
    notes.push_back("the settings have changed, and the new ones hold:" + ListText(differences));
  }
  std::vector<std::string> reordered = Differences(header.order, header_.order);
  if (feed.seed != header.seed) {
    reordered.push_back(
        std::format("--seed: {} in the checkpoint, {} now", header.seed, feed.seed));
  }
  if (!reordered.empty()) {
    feed.start.sample = 0;
    notes.push_back(std::format(
        "the data or its order has changed, so epoch {} starts from its first sample:{}",
        header.epoch + 1, ListText(reordered)));
  }
  return {};
}

Status Checkpointer::Stepped(data::Position next, double loss) {
  header_.step = trainer_.steps();
  header_.epoch = next.epoch;
  header_.sample = next.sample;
  header_.loss = loss;
  const bool busy =
      writing_.valid() && writing_.wait_for(Seconds(0)) == std::future_status::timeout;
  if (!busy) INGOT_RETURN_IF_ERROR(AwaitWriting());
  const CheckpointPolicy& policy = *job_.checkpoints;
  const bool due = policy.every_steps ? header_.step % *policy.every_steps == 0
                                      : !busy && Clock::now() - saved_at_ >= policy.every;
  return due ? StartWriting() : Status();
}

Status Checkpointer::Finish() {
  if (header_.step != saved_step_) INGOT_RETURN_IF_ERROR(StartWriting());
  return AwaitWriting();
}

Status Checkpointer::StartWriting() {
  // No more than one copy of the state is in memory.
  INGOT_RETURN_IF_ERROR(AwaitWriting());
  INGOT_ASSIGN_OR_RETURN(std::vector<Tensor> tensors, CopyState(trainer_));
  saved_step_ = header_.step;
  saved_at_ = Clock::now();
  // If no thread can be started, the next step's AwaitWriting does the work. The tensors are moved
  // into a temporary, to be freed as soon as they are written.
  const auto state = std::make_shared<checkpoint::Checkpoint>(header_, std::move(tensors));
  writing_ = std::async(std::launch::async | std::launch::deferred, [this, state] {
    return directory_.Add(std::exchange(*state, {}), job_.checkpoints->keep);
  });
  return {};
}

}  // namespace ingot::train
