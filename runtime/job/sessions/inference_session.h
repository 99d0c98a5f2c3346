// The session of a context: it runs `predict`.

#ifndef INGOT_RUNTIME_JOB_SESSIONS_INFERENCE_SESSION_H_
#define INGOT_RUNTIME_JOB_SESSIONS_INFERENCE_SESSION_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "runtime/context.h"
#include "runtime/job/sessions/session.h"

namespace ingot::job {

class InferenceSession final : public LocalSession {
 public:
  static Result<std::unique_ptr<InferenceSession>> Create(std::shared_ptr<Workspace> workspace);

  Result<Answer> Do(const Call& call) override;
  void set_poller(Poller* poller) override { workspace_->set_poller(poller); }
  Status Recover(Call::Kind call, const Status& cause) override;

  void Seed(uint64_t seed);

 private:
  explicit InferenceSession(std::shared_ptr<Workspace> workspace)
      : workspace_(std::move(workspace)) {}

  Result<Answer> Run(std::span<const TensorView> inputs, const RunOptions& options);
  // Moves the states to a context whose channels are on the group's new engine.
  Status Reopen();

  std::shared_ptr<Workspace> workspace_;
  std::unique_ptr<Context> context_;
  std::optional<uint64_t> seed_;
  uint64_t run_number_ = 0;
};

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_SESSIONS_INFERENCE_SESSION_H_
