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

/* Makes a copy that outlives the run. Its `deleter` frees it. */
ingot_error* ingot_tensor_to_dlpack(const ingot_tensor* tensor, DLManagedTensorVersioned** copy);

#ifdef __cplusplus
}
#endif

#endif /* INGOT_DLPACK_H_ */
