#include "runtime/train/loop/local_stepper.h"

#include <chrono>
#include <optional>
#include <utility>

namespace ingot::train {

Result<int64_t> LocalStepper::Open(const Feed& feed) {
  batches_per_step_ = feed.batches_per_step;
  needed_rows_ = feed.needed_rows;
  // The feed has joined those that must not stand by themselves.
  trainer_.set_separates_batches(true);
  INGOT_ASSIGN_OR_RETURN(batches_, data::Batches::Open(feed));
  return batches_->samples_per_epoch();
}

Result<bool> LocalStepper::Prepare() {
  INGOT_RETURN_IF_ERROR(ReadBatch());
  return true;
}

Result<TakenStep> LocalStepper::Step(const Hyperparameters& hyperparameters) {
  is_intact_ = false;
  for (int64_t taken = 1; taken < batches_per_step_ && batch_.next.epoch == batch_.epoch; ++taken) {
    INGOT_RETURN_IF_ERROR(InStep(trainer_.Accumulate(Views(batch_.tensors))));
    INGOT_RETURN_IF_ERROR(trainer_.group().Agree(ReadBatch(), "the reading of a batch"));
  }
  const data::Batch last = std::exchange(batch_, {});
  const Result<Totals> totals = trainer_.Step(Views(last.tensors), hyperparameters);
  INGOT_RETURN_IF_ERROR(InStep(totals.status()));
  is_intact_ = true;
  if (first_batch_.empty()) first_batch_ = last.tensors;
  return TakenStep{*totals, last.epoch, last.next};
}

Status LocalStepper::Revert() {
  const Status restored = backup_.Restore(trainer_);
  is_intact_ = restored.ok();
  return trainer_.group().Agree(restored, "the return to the backup");
}

std::optional<double> LocalStepper::LossOnFirstBatch() {
  if (first_batch_.empty()) return std::nullopt;
  const Result<Totals> totals = trainer_.Evaluate(Views(first_batch_));
  return totals.ok() ? std::optional(totals->loss()) : std::nullopt;
}

Status LocalStepper::ReadBatch() {
  const auto start = std::chrono::steady_clock::now();
  INGOT_ASSIGN_OR_RETURN(std::optional<data::Batch> batch, batches_->Next());
  input_wait_ += std::chrono::steady_clock::now() - start;
  if (!batch)
    return Failed("the data ended before step {} of {}", trainer_.steps() + 1, last_step_);
  batch_ = *std::move(batch);
  if (trainer_.workspace().device().gpu()) AnnounceNextBatch();
  return {};
}

// The GPU then fetches this rank's rows of it while it works on the present one.
void LocalStepper::AnnounceNextBatch() {
  const std::optional<data::Batch> next = batches_->Peek();
  if (!next) return;
  const std::vector<bool> rows =
      needed_rows_ ? needed_rows_(next->samples) : std::vector(next->samples, true);
  const size_t begin = std::ranges::find(rows, true) - rows.begin();
  const size_t end =
      std::max<size_t>(rows.rend() - std::find(rows.rbegin(), rows.rend(), true), begin);
  std::vector<SharedBytes> memory;
  for (const Tensor& tensor : next->tensors) {
    const size_t row = tensor.data.bytes.size() / next->samples;
    memory.push_back(tensor.data.Slice(begin * row, (end - begin) * row));
  }
  trainer_.workspace().device().Expect(memory);
}

// The model finds a bad index or shape without knowing where the batch came from.
Status LocalStepper::InStep(const Status& status) const {
  if (status.code() != StatusCode::kBadInput) return status;
  return status.At(std::format("step {}", trainer_.steps() + 1));
}

}  // namespace ingot::train
