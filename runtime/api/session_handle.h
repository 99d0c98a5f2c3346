// What the handles of a context and of a trainer have in common.

#ifndef INGOT_RUNTIME_API_SESSION_HANDLE_H_
#define INGOT_RUNTIME_API_SESSION_HANDLE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "runtime/api/boundary.h"
#include "runtime/api/call_lock.h"
#include "runtime/api/dlpack.h"
#include "runtime/api/model.h"
#include "runtime/api/run_limits.h"
#include "runtime/api/tensors.h"
#include "runtime/job/sessions/session.h"

namespace ingot::api {

class SessionHandle {
 public:
  // `threads` is as for ingot_context_create.
  Status Open(const ingot_model& model, job::Session::Kind kind, int threads);

  // Each of these takes the lock.
  Status Do(job::Call call);
  Status Run(const ingot_tensor* inputs, size_t count, const ingot_tensor** outputs);
  Status Run(const ingot_call& call, DLManagedTensorVersioned** results);
  Status TakeBatch(job::Call::Kind kind, const ingot_tensor* batch, size_t count,
                   ingot_metrics* metrics);
  Status CopyState(SessionHandle& source);
  Status ReadOutput(std::string_view name, void* buffer, size_t capacity);
  Status SetCallback(ingot_interrupt_callback callback, void* data);
  Status SetTimeout(double seconds);
  Status SetCancellation(const ingot_cancellation* cancellation);

  int64_t steps() const { return steps_; }

 private:
  Result<job::Answer> DoLocked(const job::Call& call);

  Result<job::Answer> RunOnRanks(const job::Call& call);

  std::string_view noun_;
  const manifest::Program* program_ = nullptr;
  std::span<const manifest::Port> output_ports_;
  bool is_remote_ = false;
  std::unique_ptr<job::Session> session_;
  CallTensors tensors_;
  CallLock lock_;
  RunLimits limits_{lock_};
  std::atomic<int64_t> steps_ = 0;  // For a reader that does not take the lock.
};

template <typename Handle>
Status Create(const ingot_model& model, job::Session::Kind kind, int threads, Handle*& result) {
  auto handle = std::make_unique<Handle>();
  INGOT_RETURN_IF_ERROR(handle->Open(model, kind, threads));
  result = handle.release();
  return {};
}

}  // namespace ingot::api

#endif  // INGOT_RUNTIME_API_SESSION_HANDLE_H_
