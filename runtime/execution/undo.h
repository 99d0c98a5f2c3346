// Puts back what a kernel overwrote in a state, after its call has failed.

#ifndef INGOT_RUNTIME_EXECUTION_UNDO_H_
#define INGOT_RUNTIME_EXECUTION_UNDO_H_

#include <span>

#include "runtime/device.h"

namespace ingot {

// `values` and `buffers` are by their ids. Those of the step's result and journal must be current.
Status Undo(const manifest::KernelStep& step, std::span<const int64_t> values,
            std::span<const Bytes> buffers, Device& device);

}  // namespace ingot

#endif  // INGOT_RUNTIME_EXECUTION_UNDO_H_
