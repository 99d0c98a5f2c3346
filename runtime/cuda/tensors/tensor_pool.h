// The memory of the outputs that callers take away on the GPU.
//
// To allocate or to free waits for the whole GPU, so a block that comes back is used again. The
// caller's kernels may still be reading it, so it goes only to a call that follows the same stream.

#ifndef INGOT_RUNTIME_CUDA_TENSORS_TENSOR_POOL_H_
#define INGOT_RUNTIME_CUDA_TENSORS_TENSOR_POOL_H_

#include <list>
#include <memory>
#include <mutex>

#include "runtime/cuda/driver/memory.h"

namespace ingot::cuda {

// Tensors may come back on any thread, and after the pool is gone.
class TensorPool : public std::enable_shared_from_this<TensorPool> {
 public:
  explicit TensorPool(std::shared_ptr<const Gpu> gpu) : gpu_(std::move(gpu)) {}

  // For a call on `stream`, at whose end `done` is recorded.
  Result<std::shared_ptr<DeviceTensor>> Take(uint64_t bytes, CUstream stream,
                                             Gpu::Owned<CUevent> done);

 private:
  class Lease;
  struct Block {
    Gpu::Owned<void*> memory;
    uint64_t bytes;
    CUstream stream;
  };

  void Return(Block block, bool is_reusable);

  std::shared_ptr<const Gpu> gpu_;
  std::mutex mutex_;
  std::list<Block> idle_;  // The latest first.
  uint64_t idle_bytes_ = 0;
  uint64_t taken_bytes_ = 0;
  uint64_t most_taken_bytes_ = 0;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_TENSORS_TENSOR_POOL_H_
