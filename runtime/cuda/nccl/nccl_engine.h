// The engine for a GPU's memory. Transfers run on a stream of their own, beside the kernels, and
// events order the two. So the host waits for a transfer only when it waits for the kernels.
// Both go through the queue, so one CUDA graph can have them.

#ifndef INGOT_RUNTIME_CUDA_NCCL_NCCL_ENGINE_H_
#define INGOT_RUNTIME_CUDA_NCCL_NCCL_ENGINE_H_

#include <memory>

#include "base/status.h"
#include "runtime/comm/engine.h"
#include "runtime/comm/membership.h"
#include "runtime/cuda/graphs/work_queue.h"

namespace ingot::cuda {

// The engine must outlive neither.
Result<std::unique_ptr<comm::Engine>> OpenNcclEngine(WorkQueue& queue,
                                                     comm::Membership& membership);

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_NCCL_NCCL_ENGINE_H_
