#include "runtime/api/session_handle.h"

using ingot::api::Guarded;
using Kind = ingot::job::Call::Kind;

struct ingot_context : ingot::api::SessionHandle {};

ingot_error* ingot_context_create(const ingot_model* model, int threads, ingot_context** context) {
  return Guarded(__func__, {{"model", model}, {"context", context}}, [&] {
    return ingot::api::Create(*model, ingot::job::Session::Kind::kContext, threads, *context);
  });
}

void ingot_context_free(ingot_context* context) { ingot::api::Free(context); }

ingot_error* ingot_context_run(ingot_context* context, const ingot_tensor* inputs, size_t count,
                               const ingot_tensor** outputs) {
  return Guarded(__func__, {{"context", context}},
                 [&] { return context->Run(inputs, count, outputs); });
}

ingot_error* ingot_context_call(ingot_context* context, const ingot_call* call,
                                DLManagedTensorVersioned** results) {
  return Guarded(__func__, {{"context", context}, {"call", call}},
                 [&] { return context->Run(*call, results); });
}

ingot_error* ingot_context_wait(ingot_context* context) {
  return Guarded(__func__, {{"context", context}}, [&] { return context->Do({Kind::kWait}); });
}

ingot_error* ingot_context_read_output(ingot_context* context, const char* name, void* buffer,
                                       size_t capacity) {
  return Guarded(__func__, {{"context", context}, {"name", name}},
                 [&] { return context->ReadOutput(name, buffer, capacity); });
}

ingot_error* ingot_context_reset_state(ingot_context* context) {
  return Guarded(__func__, {{"context", context}},
                 [&] { return context->Do({Kind::kResetState}); });
}

ingot_error* ingot_context_copy_state(ingot_context* context, ingot_context* source) {
  return Guarded(__func__, {{"context", context}, {"source", source}},
                 [&] { return context->CopyState(*source); });
}

ingot_error* ingot_context_truncate_state(ingot_context* context, int64_t length) {
  return Guarded(__func__, {{"context", context}},
                 [&] { return context->Do({.kind = Kind::kTruncateState, .number = length}); });
}

ingot_error* ingot_context_set_seed(ingot_context* context, uint64_t seed) {
  return Guarded(__func__, {{"context", context}}, [&] {
    return context->Do({.kind = Kind::kSetSeed, .number = static_cast<int64_t>(seed)});
  });
}

ingot_error* ingot_context_set_run_number(ingot_context* context, uint64_t number) {
  return Guarded(__func__, {{"context", context}}, [&] {
    return context->Do({.kind = Kind::kSetRunNumber, .number = static_cast<int64_t>(number)});
  });
}

ingot_error* ingot_context_set_interrupt_callback(ingot_context* context,
                                                  ingot_interrupt_callback callback, void* data) {
  return Guarded(__func__, {{"context", context}},
                 [&] { return context->SetCallback(callback, data); });
}

ingot_error* ingot_context_set_timeout(ingot_context* context, double seconds) {
  return Guarded(__func__, {{"context", context}}, [&] { return context->SetTimeout(seconds); });
}

ingot_error* ingot_context_set_cancellation(ingot_context* context,
                                            const ingot_cancellation* cancellation) {
  return Guarded(__func__, {{"context", context}},
                 [&] { return context->SetCancellation(cancellation); });
}
