// What a caller may ask of one run, beyond its inputs.

#ifndef INGOT_RUNTIME_EXECUTION_RUN_OPTIONS_H_
#define INGOT_RUNTIME_EXECUTION_RUN_OPTIONS_H_

#include <span>

#include "formats/tensors/tensor.h"

namespace ingot {

struct RunOptions {
  // The caller's memory for some of the outputs. After an error it may hold anything.
  std::span<const TensorView> buffers;
  // A CUDA stream. The run takes its turn on it, and returns without waiting if it can.
  void* stream = nullptr;
  // Whether the caller keeps the other outputs. Large ones are then written to memory of their own.
  bool keeps_outputs = false;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_EXECUTION_RUN_OPTIONS_H_
