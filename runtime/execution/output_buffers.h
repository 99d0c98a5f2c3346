// The checks of the memory that a caller gives for a call's outputs.

#ifndef INGOT_RUNTIME_EXECUTION_OUTPUT_BUFFERS_H_
#define INGOT_RUNTIME_EXECUTION_OUTPUT_BUFFERS_H_

#include <span>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "formats/tensors/tensor.h"

namespace ingot {

// Each of `buffers` must be for another of `ports`, and overlap no input and no other buffer.
Status CheckOutputBuffers(std::span<const TensorView> buffers,
                          std::span<const manifest::Port> ports,
                          std::span<const TensorView> inputs);

// The buffer for the output of that name, or null.
const TensorView* FindBuffer(std::span<const TensorView> buffers, std::string_view name);

// Refuses a buffer that does not have an output's type and shape.
Status CheckFit(const TensorView& buffer, ElementType type, std::span<const int64_t> shape);

}  // namespace ingot

#endif  // INGOT_RUNTIME_EXECUTION_OUTPUT_BUFFERS_H_
