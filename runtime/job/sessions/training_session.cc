#include "runtime/job/sessions/training_session.h"

#include <limits>
#include <utility>

#include "runtime/train/hyperparameters.h"
#include "runtime/train/labels.h"
#include "runtime/train/state/saved_state.h"
#include "runtime/train/state/snapshot.h"

namespace ingot::job {
namespace {

using enum Call::Kind;

Answer AnswerOf(const train::Totals& totals) {
  return {.metrics = {totals.samples, totals.loss(),
                      totals.accuracy().value_or(std::numeric_limits<double>::quiet_NaN())}};
}

}  // namespace

TrainingSession::TrainingSession(std::shared_ptr<Workspace> workspace, train::Trainer trainer)
    : workspace_(std::move(workspace)),
      trainer_(std::move(trainer)),
      hyperparameters_(train::DefaultHyperparameters(trainer_.training().optimizer)) {}

Result<Answer> TrainingSession::Do(const Call& call) {
  if (call.kind == kRun) return Predict(call);
  if (call.kind == kAccumulate || call.kind == kStep || call.kind == kEvaluate) {
    return TakeBatch(call);
  }
  INGOT_RETURN_IF_ERROR(Change(call));
  return Answer();
}

Status TrainingSession::Change(const Call& call) {
  switch (call.kind) {
    case kSet:
      return Set(call.text, call.value);
    case kSetSeed:
      trainer_.set_seed(call.number);
      predictor_.reset();
      return {};
    case kSetIgnoredLabel:
      ignored_label_ = call.number;
      return {};
    case kSaveWeights:
    case kSaveCheckpoint:
      return Save(call);
    case kRestore:
      return Restore(std::string(call.text));
    default:
      return Failed("that call is for a context");
  }
}

Status TrainingSession::Set(std::string_view name, double value) {
  if (name != "separate_batches") {
    return train::SetHyperparameter(hyperparameters_, trainer_.training().optimizer, name, value);
  }
  if (value != 0 && value != 1) return BadInput("{} takes 0 or 1, not {}", name, value);
  separates_batches_ = value == 1;
  return {};
}

Result<Answer> TrainingSession::TakeBatch(const Call& call) {
  INGOT_RETURN_IF_ERROR(train::CheckLabels(call.tensors, trainer_.training(), ignored_label_));
  trainer_.set_ignored_label(ignored_label_);
  trainer_.set_separates_batches(separates_batches_);
  if (call.kind == kAccumulate) {
    INGOT_RETURN_IF_ERROR(undo_log_.Accumulate(trainer_, call.tensors));
    return Answer();
  }
  if (call.kind == kStep) {
    INGOT_ASSIGN_OR_RETURN(const train::Totals totals,
                           undo_log_.Step(trainer_, call.tensors, hyperparameters_));
    return AnswerOf(totals);
  }
  INGOT_ASSIGN_OR_RETURN(const train::Totals totals, trainer_.Evaluate(call.tensors));
  INGOT_RETURN_IF_ERROR(trainer_.group().Agree({}, "the end of an evaluation"));
  return AnswerOf(totals);
}

Result<Answer> TrainingSession::Predict(const Call& call) {
  if (predictor_ == nullptr) {
    INGOT_ASSIGN_OR_RETURN(predictor_, InferenceSession::Create(workspace_));
    predictor_->Seed(trainer_.seed());
  }
  return predictor_->Do(call);
}

// A signal handler that interrupts an evaluation may well want to save. No step can be taken again
// from there, so a state that is not finite is then only refused.
Status TrainingSession::Save(const Call& call) {
  if (!call.is_nested) INGOT_RETURN_IF_ERROR(undo_log_.Check(trainer_));
  const std::string path(call.text);
  if (call.kind == kSaveWeights) return train::SaveWeights(trainer_, path);
  return train::WriteCheckpoint(trainer_, undo_log_.progress(), path, call.number);
}

// A fresh workspace has no sums of gradients, and the old one is whole until this has succeeded.
Status TrainingSession::Restore(const std::string& path) {
  INGOT_ASSIGN_OR_RETURN(auto workspace, workspace_->MakeAnother());
  INGOT_ASSIGN_OR_RETURN(train::Trainer fresh, train::Trainer::Create(workspace));
  const Result<train::Progress> progress = train::RestoreCheckpoint(fresh, path);
  INGOT_RETURN_IF_ERROR(fresh.group().Agree(progress.status(), "the reading of a checkpoint"));
  workspace->set_poller(workspace_->poller());
  undo_log_ = train::UndoLog(*progress);
  predictor_.reset();
  trainer_ = std::move(fresh);
  workspace_ = std::move(workspace);
  return {};
}

Status TrainingSession::Recover(Call::Kind call, const Status& cause) {
  trainer_.CloseContexts();
  if (predictor_ != nullptr) std::ignore = predictor_->Recover(call, cause);
  return call == kAccumulate || call == kStep ? undo_log_.Undo(trainer_, cause) : cause;
}

}  // namespace ingot::job
