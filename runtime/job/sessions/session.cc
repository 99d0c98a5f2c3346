#include "runtime/job/sessions/session.h"

#include "runtime/job/sessions/inference_session.h"
#include "runtime/job/sessions/training_session.h"

namespace ingot::job {

Result<std::unique_ptr<LocalSession>> LocalSession::Open(Kind kind,
                                                         std::shared_ptr<Workspace> workspace) {
  if (kind == Kind::kContext) {
    INGOT_ASSIGN_OR_RETURN(auto context, InferenceSession::Create(std::move(workspace)));
    return context;
  }
  INGOT_ASSIGN_OR_RETURN(train::Trainer trainer, train::Trainer::Create(workspace));
  return std::make_unique<TrainingSession>(std::move(workspace), std::move(trainer));
}

}  // namespace ingot::job
