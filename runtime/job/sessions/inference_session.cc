#include "runtime/job/sessions/inference_session.h"

namespace ingot::job {
namespace {

Result<std::unique_ptr<Context>> OpenPredict(const std::shared_ptr<Workspace>& workspace) {
  return Context::Create(workspace, workspace->model().entry_point().name);
}

}  // namespace

Result<std::unique_ptr<InferenceSession>> InferenceSession::Create(
    std::shared_ptr<Workspace> workspace) {
  std::unique_ptr<InferenceSession> session(new InferenceSession(std::move(workspace)));
  INGOT_ASSIGN_OR_RETURN(session->context_, OpenPredict(session->workspace_));
  return session;
}

Result<Answer> InferenceSession::Do(const Call& call) {
  switch (call.kind) {
    case Call::Kind::kRun:
      return Run(call.tensors, call.options);
    case Call::Kind::kWait:
      INGOT_RETURN_IF_ERROR(workspace_->device().AwaitCalls());
      return Answer();
    case Call::Kind::kResetState:
      context_->ResetState();
      return Answer();
    case Call::Kind::kCopyState:
      INGOT_RETURN_IF_ERROR(
          context_->CopyStates(*static_cast<const InferenceSession*>(call.source)->context_));
      return Answer();
    case Call::Kind::kTruncateState:
      INGOT_RETURN_IF_ERROR(context_->TruncateStates(call.number));
      return Answer();
    case Call::Kind::kSetSeed:
      Seed(call.number);
      return Answer();
    case Call::Kind::kSetRunNumber:
      run_number_ = call.number;
      return Answer();
    default:
      return Failed("that call is for a trainer");
  }
}

void InferenceSession::Seed(uint64_t seed) {
  seed_ = seed;
  run_number_ = 0;
}

Result<Answer> InferenceSession::Run(std::span<const TensorView> inputs,
                                     const RunOptions& options) {
  if (seed_) context_->random().Seed(*seed_);
  context_->random().set_call_number(run_number_);
  INGOT_ASSIGN_OR_RETURN(const std::span<const TensorView> outputs,
                         context_->Run(inputs, {}, options));
  INGOT_RETURN_IF_ERROR(workspace_->group().Agree({}, "the end of a run"));
  ++run_number_;
  return Answer{.outputs = outputs, .device_outputs = context_->device_outputs()};
}

Status InferenceSession::Recover(Call::Kind call, const Status& cause) {
  if (const Status reopened = Reopen(); !reopened.ok()) workspace_->group().Abandon(reopened);
  return cause;
}

Status InferenceSession::Reopen() {
  INGOT_ASSIGN_OR_RETURN(std::unique_ptr<Context> fresh, OpenPredict(workspace_));
  INGOT_RETURN_IF_ERROR(fresh->TakeStates(*context_));
  context_ = std::move(fresh);
  return {};
}

}  // namespace ingot::job
