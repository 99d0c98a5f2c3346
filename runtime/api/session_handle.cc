#include "runtime/api/session_handle.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "base/text/join.h"
#include "runtime/execution/output_buffers.h"

namespace ingot::api {

using job::Call;

namespace {

// If there is a place for `copies`, a strided tensor is viewed through one.
Result<std::vector<TensorView>> ViewsOf(std::string_view kind, const ingot_argument* arguments,
                                        size_t count,
                                        std::vector<ManagedTensor>* copies = nullptr) {
  std::vector<TensorView> views;
  for (size_t i = 0; i < count; ++i) {
    if (arguments == nullptr || arguments[i].name == nullptr || arguments[i].tensor == nullptr) {
      return BadInput("{} number {} of the call has a null pointer", kind, i);
    }
    auto [name, tensor] = arguments[i];
    if (copies != nullptr) {
      INGOT_ASSIGN_OR_RETURN(ManagedTensor copy, MakeDense(name, *tensor));
      if (copy != nullptr) tensor = &copies->emplace_back(std::move(copy))->dl_tensor;
    }
    INGOT_ASSIGN_OR_RETURN(views.emplace_back(), FromDlpack(kind, name, *tensor));
  }
  return views;
}

}  // namespace

Status SessionHandle::Open(const ingot_model& model, job::Session::Kind kind, int threads) {
  noun_ = kind == job::Session::Kind::kContext ? "context" : "trainer";
  program_ = model.program;
  is_remote_ = model.remote != nullptr;
  if (kind == job::Session::Kind::kContext)
    output_ports_ = model.program->entry_points.front().outputs;
  if (is_remote_) lock_.ExpectNoGuard();
  INGOT_ASSIGN_OR_RETURN(session_, OpenSession(model, kind, threads));
  session_->set_poller(&limits_);
  return {};
}

Result<job::Answer> SessionHandle::DoLocked(const Call& call) {
  // A forked child cannot use the ranks, so a fork need not wait for them.
  std::optional<ForkGuard::Pause> pause;
  if (is_remote_) pause.emplace();
  limits_.Begin(call.kind == Call::Kind::kRun);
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

Status SessionHandle::Run(const ingot_call& call, DLManagedTensorVersioned** results) {
  if (call.size < sizeof(call))
    return BadInput("ingot_call.size is {}; set it to sizeof(ingot_call)", call.size);
  return lock_.Run(noun_, [&]() -> Status {
    tensors_.SetOutputs({});
    std::vector<ManagedTensor> copies;
    INGOT_ASSIGN_OR_RETURN(const auto inputs,
                           ViewsOf("input", call.inputs, call.input_count, &copies));
    INGOT_ASSIGN_OR_RETURN(const auto buffers, ViewsOf("output", call.outputs, call.output_count));
    if (results == nullptr && buffers.size() < output_ports_.size())
      return BadInput("`results` is a null pointer, and not every output has a buffer");
    const Call run{.tensors = inputs, .options = {buffers, call.stream, /*keeps_outputs=*/true}};
    INGOT_ASSIGN_OR_RETURN(const job::Answer answer, is_remote_ ? RunOnRanks(run) : DoLocked(run));
    std::vector<ManagedTensor> made;
    for (const TensorView& output : answer.outputs) {
      const size_t position = made.size();
      made.emplace_back(nullptr, nullptr);
      if (FindBuffer(buffers, output.name) != nullptr) continue;
      INGOT_ASSIGN_OR_RETURN(
          made.back(),
          ToDlpack(output, is_remote_ ? nullptr : std::move(answer.device_outputs[position])));
    }
    if (results != nullptr)
      std::ranges::transform(made, results, [](ManagedTensor& each) { return each.release(); });
    return {};
  });
}

// The ranks are other processes, so all tensors pass through the host's memory.
Result<job::Answer> SessionHandle::RunOnRanks(const Call& call) {
  const std::span<const TensorView> buffers = call.options.buffers;
  const auto is_on_gpu = [](const TensorView& tensor) { return tensor.gpu.has_value(); };
  if (call.options.stream != nullptr || std::ranges::any_of(call.tensors, is_on_gpu) ||
      std::ranges::any_of(buffers, is_on_gpu)) {
    return BadInput(
        "a bundle for several devices takes tensors in the host's memory, and no stream");
  }
  INGOT_RETURN_IF_ERROR(CheckOutputBuffers(buffers, output_ports_, call.tensors));
  INGOT_ASSIGN_OR_RETURN(const job::Answer answer, DoLocked({.tensors = call.tensors}));
  for (const TensorView& output : answer.outputs) {
    const TensorView* buffer = FindBuffer(buffers, output.name);
    if (buffer == nullptr) continue;
    INGOT_RETURN_IF_ERROR(CheckFit(*buffer, output.type, output.shape));
    std::ranges::copy(output.data, const_cast<std::byte*>(buffer->data.data()));
  }
  return answer;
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

Status SessionHandle::CopyState(SessionHandle& source) {
  if (source.program_ != program_) {
    return BadInput("states can be copied only between the contexts of one loaded model");
  }
  if (&source == this) return {};
  const ForkGuard guard;
  return source.lock_.Run(guard, noun_, [&] {
    return lock_.Run(guard, noun_, [&] {
      return DoLocked({.kind = Call::Kind::kCopyState, .source = source.session_.get()}).status();
    });
  });
}

Status SessionHandle::ReadOutput(std::string_view name, void* buffer, size_t capacity) {
  return lock_.Run(noun_, [&]() -> Status {
    const std::span<const ingot_tensor> outputs = tensors_.outputs();
    if (outputs.empty())
      return BadInput(
          "there are no outputs to read until a run succeeds; a call with DLPack tensors leaves "
          "none");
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

Status SessionHandle::SetTimeout(double seconds) {
  return lock_.Run(noun_, [&] { return limits_.SetTimeout(seconds); });
}

Status SessionHandle::SetCancellation(const ingot_cancellation* cancellation) {
  return lock_.Run(noun_, [&] { return limits_.SetCancellation(cancellation); });
}

}  // namespace ingot::api
