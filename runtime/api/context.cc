#include "runtime/context.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>

#include "base/text/join.h"
#include "runtime/api/boundary.h"
#include "runtime/api/call_lock.h"
#include "runtime/api/model.h"
#include "runtime/api/tensors.h"

using ingot::BadInput;
using ingot::Status;
using ingot::api::Guarded;

struct ingot_context {
  std::unique_ptr<ingot::Context> context;
  ingot::api::CallTensors tensors;
  ingot::api::CallLock lock;
};

namespace {

Status ReadOutput(std::span<const ingot_tensor> outputs, std::string_view name, void* buffer,
                  size_t capacity) {
  if (outputs.empty()) return BadInput("there are no outputs to read until a run succeeds");
  const auto name_of = [](const ingot_tensor& output) { return std::string_view(output.name); };
  const auto output = std::ranges::find(outputs, name, name_of);
  if (output == outputs.end()) {
    return BadInput("unknown output '{}': the model gives {}", name,
                    ingot::Join(outputs, ", ", name_of));
  }
  if (output->bytes == 0) return {};
  if (buffer == nullptr) return BadInput("the buffer for output '{}' is a null pointer", name);
  if (capacity < output->bytes) {
    return BadInput("output '{}' has {} bytes, and its buffer {}", name, output->bytes, capacity);
  }
  std::memmove(buffer, output->data, output->bytes);
  return {};
}

// Guards a call on `context`, which may have one more pointer to check.
template <typename Body>
ingot_error* WithContext(std::string_view function, ingot_context* context, const Body& body,
                         ingot::api::Required argument = {"", ""}) {
  return Guarded(function, {{"context", context}, argument},
                 [&] { return context->lock.Run("context", body); });
}

}  // namespace

ingot_error* ingot_context_create(const ingot_model* model, int threads, ingot_context** context) {
  return Guarded(__func__, {{"model", model}, {"context", context}}, [&] {
    const ingot::api::ForkGuard guard;
    INGOT_ASSIGN_OR_RETURN(const auto workspace, ingot::api::OpenWorkspace(*model, threads));
    INGOT_ASSIGN_OR_RETURN(auto made,
                           ingot::Context::Create(workspace, model->loaded->entry_point().name));
    *context = new ingot_context{std::move(made)};
    workspace->set_poller(&(*context)->lock);
    return Status();
  });
}

void ingot_context_free(ingot_context* context) { ingot::api::Free(context); }

ingot_error* ingot_context_run(ingot_context* context, const ingot_tensor* inputs, size_t count,
                               const ingot_tensor** outputs) {
  return WithContext(__func__, context, [&] {
    return context->tensors.Run(*context->context, inputs, count, outputs);
  });
}

ingot_error* ingot_context_read_output(ingot_context* context, const char* name, void* buffer,
                                       size_t capacity) {
  const auto read = [&] { return ReadOutput(context->tensors.outputs(), name, buffer, capacity); };
  return WithContext(__func__, context, read, {"name", name});
}

ingot_error* ingot_context_reset_state(ingot_context* context) {
  return WithContext(__func__, context, [&] {
    context->context->ResetState();
    return Status();
  });
}

ingot_error* ingot_context_set_seed(ingot_context* context, uint64_t seed) {
  return WithContext(__func__, context, [&] {
    context->context->random().Seed(seed);
    return Status();
  });
}

ingot_error* ingot_context_set_run_number(ingot_context* context, uint64_t number) {
  return WithContext(__func__, context, [&] {
    context->context->random().set_call_number(number);
    return Status();
  });
}

ingot_error* ingot_context_set_interrupt_callback(ingot_context* context,
                                                  ingot_interrupt_callback callback, void* data) {
  return WithContext(__func__, context, [&] { return context->lock.SetCallback(callback, data); });
}
