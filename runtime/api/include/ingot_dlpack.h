/* Between Ingot's tensors and DLPack's. It needs the header of DLPack 1.0 or later. */

#ifndef INGOT_DLPACK_H_
#define INGOT_DLPACK_H_

#include <dlpack/dlpack.h>

#include "ingot.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Copies nothing: `tensor` points to `name`, and to the shape and data of `source`, which must be
 * dense, row-major and in the host's memory. */
ingot_error* ingot_tensor_from_dlpack(const char* name, const DLTensor* source,
                                      ingot_tensor* tensor);

/* If `source` is in the host's memory and is not dense, row-major and aligned, makes a copy that
 * is, which its `deleter` frees. For any other tensor `*copy` is NULL. Errors call it `name`. */
ingot_error* ingot_dlpack_make_dense(const char* name, const DLTensor* source,
                                     DLManagedTensorVersioned** copy);

/* Makes a copy that outlives the run. Its `deleter` frees it. */
ingot_error* ingot_tensor_to_dlpack(const ingot_tensor* tensor, DLManagedTensorVersioned** copy);

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming) */

/* A dense, row-major tensor in the host's memory, or in that of the model's GPU. An input in the
 * host's memory may have any strides, and is then copied. */
typedef struct ingot_argument {
  const char* name;
  const DLTensor* tensor;
} ingot_argument;

/* Zero all of it, and set `size`. Later releases add fields at its end. */
typedef struct ingot_call {
  size_t size; /* sizeof(ingot_call) */
  const ingot_argument* inputs;
  size_t input_count;
  /* Buffers for any of the outputs. Each has its output's type and shape, and overlaps no other
   * argument. After an error they may hold anything. */
  const ingot_argument* outputs;
  size_t output_count;
  /* A CUstream or cudaStream_t of the GPU's primary context. The default stream is cudaStreamLegacy
   * here, which is 1. The run takes its turn on the stream, and does not wait for the GPU unless
   * the host needs a value from it. With NULL, it follows the default stream's work, and waits. */
  void* stream;
} ingot_call;

/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

/* As ingot_context_run. `results` has a place for each of the model's outputs, in their order,
 * which gets NULL if the output has a buffer, and otherwise a tensor for the caller to delete. That
 * is on the GPU if any input is. `results` may be NULL if all outputs have buffers. */
ingot_error* ingot_context_call(ingot_context* context, const ingot_call* call,
                                DLManagedTensorVersioned** results);

/* Waits for the runs that are on a stream. An index out of range in one of them is the error of
 * this function, or else of the first run to start after it has happened. */
ingot_error* ingot_context_wait(ingot_context* context);

/* A result on the GPU belongs to the stream of its call. This makes it safe to use on another. */
ingot_error* ingot_result_use_on(DLManagedTensorVersioned* result, void* stream);

#ifdef __cplusplus
}
#endif

#endif /* INGOT_DLPACK_H_ */
