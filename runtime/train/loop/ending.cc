#include "runtime/train/loop/ending.h"

#include "runtime/comm/outcomes.h"
#include "runtime/train/loop/rescue.h"
#include "runtime/train/state/snapshot.h"

namespace ingot::train {

Status Ending::SaveFinished(const Progress& progress) {
  const Status checkpointed = SaveCheckpoint(progress);
  const Status saved = job_.save ? SaveWeightsAs(*job_.save, progress.steps) : Status();
  if (IsStranded()) SaveBackup();
  INGOT_RETURN_IF_ERROR(checkpointed);
  INGOT_RETURN_IF_ERROR(saved);
  NoteHighLoss(progress);
  return {};
}

Status Ending::SaveLastGood(const Progress& progress, Status cause) {
  if (!checkpointer_ && !job_.save) return cause;
  const Result<Progress> good = GoToLastGoodStep(progress, cause);
  Status saved = good.ok() ? SaveUnfinished(*good) : Status();
  if (!good.ok() || IsStranded()) SaveBackup();
  if (cause.ok()) return saved;
  if (!saved.ok() && saved.message() != cause.message()) Note(saved.message());
  return cause;
}

Result<Progress> Ending::GoToLastGoodStep(const Progress& progress, Status& cause) {
  if (cause.ok()) return progress;
  if (trainer_.group().is_abandoned()) return cause;
  if (rollback_ != nullptr) return rollback_->GoBack(progress, cause);
  if (stepper_.is_intact() && !progress.health.has_diverged()) return progress;
  return cause;
}

// --save is for finished weights, so it serves here only if no checkpoint can be written.
Status Ending::SaveUnfinished(const Progress& good) {
  Status checkpointed = SaveCheckpoint(good);
  if ((checkpointer_ && checkpointed.ok()) || !job_.save || good.steps == 0) return checkpointed;
  // All ranks are to name the file that the leader writes.
  INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> paths,
                         comm::ExchangeOutcomes(trainer_.group().membership(), "unfinished weights",
                                                PathForUnfinished(*job_.save, good.steps)));
  INGOT_RETURN_IF_ERROR(SaveWeightsAs(paths.front(), good.steps));
  return checkpointed;
}

// For a state that can no longer be reached.
void Ending::SaveBackup() {
  const Progress backed_up = rollback_ != nullptr ? rollback_->backed_up() : Progress();
  const StrandedState state = {
      .job = job_,
      .header = checkpointer_ ? checkpointer_->HeaderAt(backed_up)
                              : checkpoint::Header{.step = backed_up.steps},
      .tensors = stepper_.BackedUpTensors(),
      .last_good_step = rollback_ != nullptr ? rollback_->last_good_step() : INT64_MAX};
  checkpointer_.reset();  // It holds the directory's lock.
  if (trainer_.group().size() == 1) return TellSaved(state.Save(trainer_));
  for (Observer* observer : observers_) {
    observer->Stranded([state, &trainer = trainer_] { return state.Save(trainer); });
  }
}

Status Ending::SaveCheckpoint(const Progress& progress) {
  if (!checkpointer_) return {};
  Status status = checkpointer_->Finish(progress);
  TellSaved(NameCheckpoint(checkpointer_->directory(), progress.steps));
  return status;
}

Status Ending::SaveWeightsAs(const std::string& path, int64_t steps) {
  INGOT_RETURN_IF_ERROR(stepper_.FetchWeights());
  INGOT_RETURN_IF_ERROR(SaveWeights(trainer_, path));
  TellSaved(NameWeights(path, steps));
  return {};
}

void Ending::NoteHighLoss(const Progress& progress) const {
  constexpr int64_t kStepsOfNoise = 10;
  const checkpoint::Health& health = progress.health;
  const int64_t healthy = health.last_healthy_step.value_or(progress.steps);
  if (progress.steps - healthy <= kStepsOfNoise && health.exploded_steps == 0) return;
  std::string text =
      std::format("the loss has risen from {:.3g} to {:.3g}", health.StartingLoss(), progress.loss);
  if (checkpointer_) {
    const checkpoint::Directory& directory = checkpointer_->directory();
    if (const auto step = directory.NewestStep(healthy); step.ok() && *step) {
      text += std::format("; the last checkpoint from before that is '{}'",
                          directory.FolderOf(**step).string());
    }
  }
  Note(text);
}

bool Ending::IsStranded() const {
  return trainer_.group().is_abandoned() || stepper_.is_stranded();
}

void Ending::Note(std::string_view text) const {
  for (Observer* observer : observers_) observer->Note(text);
}

void Ending::TellSaved(std::string_view where) const {
  if (where.empty()) return;
  for (Observer* observer : observers_) observer->Saved(where);
}

}  // namespace ingot::train
