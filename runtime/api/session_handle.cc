#include "runtime/api/session_handle.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "base/system/limits.h"
#include "base/text/join.h"
#include "runtime/job/loader.h"

namespace ingot::api {

using job::Call;

Status SessionHandle::Open(const ingot_model& model, job::Session::Kind kind, int threads) {
  noun_ = kind == job::Session::Kind::kContext ? "context" : "trainer";
  is_remote_ = model.remote != nullptr;
  if (is_remote_) {
    lock_.ExpectNoGuard();
    INGOT_ASSIGN_OR_RETURN(session_, model.remote->OpenSession(kind, threads));
  } else {
    const ForkGuard guard;
    INGOT_ASSIGN_OR_RETURN(threads, job::ChooseThreads(threads, {.cpus = AvailableCpus()}));
    INGOT_ASSIGN_OR_RETURN(auto workspace, Workspace::Create(model.local, threads));
    INGOT_ASSIGN_OR_RETURN(session_, job::LocalSession::Open(kind, std::move(workspace)));
  }
  session_->set_poller(&lock_);
  return {};
}

Result<job::Answer> SessionHandle::DoLocked(const Call& call) {
  // A forked child cannot use the ranks, so a fork need not wait for them.
  std::optional<ForkGuard::Pause> pause;
  if (is_remote_) pause.emplace();
  Result<job::Answer> answer = session_->Do(call);
  steps_ = session_->steps();
  return answer;
}

Status SessionHandle::Do(Call call) {
  const auto body = [&] { return DoLocked(call).status(); };
  const bool saves =
      call.kind == Call::Kind::kSaveWeights || call.kind == Call::Kind::kSaveCheckpoint;
  call.is_nested = lock_.IsInCallback();
  return saves ? lock_.RunReadOnly(noun_, body) : lock_.Run(noun_, body);
}

Status SessionHandle::Run(const ingot_tensor* inputs, size_t count, const ingot_tensor** outputs) {
  return lock_.Run(noun_, [&] {
    const auto views = tensors_.TakeInputs(inputs, count);
    tensors_.SetOutputs({});
    INGOT_RETURN_IF_ERROR(views.status());
    INGOT_ASSIGN_OR_RETURN(const job::Answer answer, DoLocked({Call::Kind::kRun, *views}));
    tensors_.SetOutputs(answer.outputs);
    if (outputs != nullptr) *outputs = tensors_.outputs().data();
    return Status();
  });
}

Status SessionHandle::TakeBatch(Call::Kind kind, const ingot_tensor* batch, size_t count,
                                ingot_metrics* metrics) {
  return lock_.Run(noun_, [&] {
    INGOT_ASSIGN_OR_RETURN(const auto views, tensors_.TakeInputs(batch, count));
    INGOT_ASSIGN_OR_RETURN(const job::Answer answer, DoLocked({kind, views}));
    const auto [samples, loss, accuracy] = answer.metrics;
    if (metrics != nullptr) *metrics = {samples, loss, accuracy};
    return Status();
  });
}

Status SessionHandle::ReadOutput(std::string_view name, void* buffer, size_t capacity) {
  return lock_.Run(noun_, [&]() -> Status {
    const std::span<const ingot_tensor> outputs = tensors_.outputs();
    if (outputs.empty()) return BadInput("there are no outputs to read until a run succeeds");
    const auto name_of = [](const ingot_tensor& output) { return std::string_view(output.name); };
    const auto output = std::ranges::find(outputs, name, name_of);
    if (output == outputs.end()) {
      return BadInput("unknown output '{}': the model gives {}", name,
                      Join(outputs, ", ", name_of));
    }
    if (output->bytes == 0) return {};
    if (buffer == nullptr) return BadInput("the buffer for output '{}' is a null pointer", name);
    if (capacity < output->bytes) {
      return BadInput("output '{}' has {} bytes, and its buffer {}", name, output->bytes, capacity);
    }
    std::memmove(buffer, output->data, output->bytes);
    return {};
  });
}

Status SessionHandle::SetCallback(ingot_interrupt_callback callback, void* data) {
  return lock_.Run(noun_, [&] { return lock_.SetCallback(callback, data); });
}

}  // namespace ingot::api
