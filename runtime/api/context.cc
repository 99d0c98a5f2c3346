#include "runtime/context.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>

#include "base/join.h"
#include "runtime/api/boundary.h"
#include "runtime/api/model.h"
#include "runtime/api/tensors.h"

using ingot::BadInput;
using ingot::Status;
using ingot::api::Guarded;

struct ingot_context {
  std::unique_ptr<ingot::Context> context;
  ingot::api::CallTensors tensors;
  ingot::api::Turnstile turnstile;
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

}  // namespace

ingot_error* ingot_context_create(const ingot_model* model, int threads, ingot_context** context) {
  return Guarded(__func__, {{"model", model}, {"context", context}}, [&] {
    INGOT_ASSIGN_OR_RETURN(const auto workspace, ingot::api::OpenWorkspace(*model, threads));
    INGOT_ASSIGN_OR_RETURN(auto made,
                           ingot::Context::Create(workspace, model->loaded->entry_point().name));
    *context = new ingot_context{std::move(made)};
    return Status();
  });
}

void ingot_context_free(ingot_context* context) { delete context; }

ingot_error* ingot_context_run(ingot_context* context, const ingot_tensor* inputs, size_t count,
                               const ingot_tensor** outputs) {
  return Guarded(__func__, {{"context", context}}, [&] {
    return context->turnstile.Pass(
        "context", [&] { return context->tensors.Run(*context->context, inputs, count, outputs); });
  });
}

ingot_error* ingot_context_read_output(ingot_context* context, const char* name, void* buffer,
                                       size_t capacity) {
  return Guarded(__func__, {{"context", context}, {"name", name}}, [&] {
    return context->turnstile.Pass(
        "context", [&] { return ReadOutput(context->tensors.outputs(), name, buffer, capacity); });
  });
}

ingot_error* ingot_context_reset_state(ingot_context* context) {
  return Guarded(__func__, {{"context", context}}, [&] {
    return context->turnstile.Pass("context", [&] {
      context->context->ResetState();
      return Status();
    });
  });
}
