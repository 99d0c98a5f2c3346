#include "runtime/train/checkpointer.h"

#include <algorithm>
#include <span>
#include <utility>

#include "runtime/comm/waiting.h"
#include "runtime/train/facts.h"

namespace ingot::train {

Result<std::unique_ptr<Checkpointer>> Checkpointer::Open(const Job& job, const Bundle& bundle,
                                                         StateHolder& state,
                                                         comm::Membership* holders) {
  const comm::Waiting waiting(holders, "the opening of the checkpoints");
  INGOT_ASSIGN_OR_RETURN(auto directory,
                         checkpoint::Directory::Open(job.checkpoints->directory, holders));
  return std::unique_ptr<Checkpointer>(
      new Checkpointer(job, bundle, state, holders, std::move(directory)));
}

Result<std::optional<double>> Checkpointer::Resume(data::BatchOptions& feed,
                                                   std::vector<std::string>& notes) {
  INGOT_ASSIGN_OR_RETURN(header_.model, ModelFacts(bundle_));
  INGOT_ASSIGN_OR_RETURN(header_.order, OrderFacts(feed));
  header_.settings = SettingsFacts(bundle_, job_, feed);
  header_.seed = feed.seed;

  const auto read_newest = [&] {
    const comm::Waiting waiting(holders_, "the reading of the newest checkpoint");
    return directory_.ReadNewest();
  };
  INGOT_ASSIGN_OR_RETURN(const auto newest, read_newest());
  for (const std::string& skipped : newest.skipped) notes.push_back("skipped " + skipped);
  if (!newest.checkpoint) return std::optional<double>();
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
  INGOT_RETURN_IF_ERROR(state_.Restore(header.step, saved.tensors));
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

Status Checkpointer::Stepped(int64_t steps, data::Position next, double loss) {
  header_.step = steps;
  header_.epoch = next.epoch;
  header_.sample = next.sample;
  header_.loss = loss;
  const std::optional<int64_t> every = job_.checkpoints->every_steps;
  return every && steps % *every == 0 ? StartWriting() : Status();
}

bool Checkpointer::IsDue() const {
  if (writing_.valid()) {
    if (writing_.wait_for(Seconds(0)) == std::future_status::timeout) return false;
    if (!writing_.get().ok()) return true;
  }
  const CheckpointPolicy& policy = *job_.checkpoints;
  return !policy.every_steps && Clock::now() - saved_at_ >= policy.every;
}

Status Checkpointer::Finish() {
  INGOT_RETURN_IF_ERROR(StartWriting());
  return AwaitWriting();
}

Status Checkpointer::AwaitWriting() {
  if (!writing_.valid()) return {};
  const comm::Waiting waiting(holders_, "the writing of a checkpoint");
  return std::exchange(writing_, {}).get();
}

Status Checkpointer::StartWriting() {
  // No more than one copy of the state is in memory.
  INGOT_RETURN_IF_ERROR(AwaitWriting());
  if (header_.step == saved_step_) return {};
  INGOT_ASSIGN_OR_RETURN(std::vector<Tensor> tensors, state_.CopyPart());
  saved_step_ = header_.step;
  saved_at_ = Clock::now();
  // If no thread can be started, whoever next asks for the outcome does the work. The tensors are
  // moved into a temporary, to be freed as soon as they are written.
  const auto state = std::make_shared<checkpoint::Checkpoint>(header_, std::move(tensors));
  writing_ = std::async(std::launch::async | std::launch::deferred, [this, state] {
    return directory_.Add(std::exchange(*state, {}), job_.checkpoints->keep);
  });
  return {};
}

}  // namespace ingot::train
