// The session of a trainer, for a caller that has its own loop.

#ifndef INGOT_RUNTIME_JOB_SESSIONS_TRAINING_SESSION_H_
#define INGOT_RUNTIME_JOB_SESSIONS_TRAINING_SESSION_H_

#include <cstdint>
#include <memory>
#include <string>

#include "runtime/job/sessions/inference_session.h"
#include "runtime/job/sessions/session.h"
#include "runtime/train/state/undo_log.h"
#include "runtime/train/trainer.h"

namespace ingot::job {

class TrainingSession final : public LocalSession {
 public:
  TrainingSession(std::shared_ptr<Workspace> workspace, train::Trainer trainer);

  Result<Answer> Do(const Call& call) override;
  int64_t steps() const override { return trainer_.steps(); }
  void set_poller(Poller* poller) override { workspace_->set_poller(poller); }
  Status Recover(Call::Kind call, const Status& cause) override;

 private:
  Status Change(const Call& call);
  Status Set(std::string_view name, double value);
  Result<Answer> TakeBatch(const Call& call);
  Result<Answer> Predict(const Call& call);
  Status Save(const Call& call);
  Status Restore(const std::string& path);

  std::shared_ptr<Workspace> workspace_;
  train::Trainer trainer_;
  train::Hyperparameters hyperparameters_;
  int64_t ignored_label_ = train::kDefaultIgnoredLabel;
  bool separates_batches_ = false;
  train::UndoLog undo_log_;
  std::unique_ptr<InferenceSession> predictor_;  // Null until it is needed.
};

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_SESSIONS_TRAINING_SESSION_H_
