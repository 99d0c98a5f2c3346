// One caller's state for running a model: an arena, scratch memory and threads.

#ifndef INGOT_RUNTIME_CONTEXT_H_
#define INGOT_RUNTIME_CONTEXT_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/status.h"
#include "formats/kernel_abi.h"
#include "formats/tensor.h"
#include "runtime/binding.h"
#include "runtime/cpu/memory_block.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/model.h"

namespace ingot {

// One thread may use a context at a time.
class Context {
 public:
  // `threads` counts the caller's. 0 means as many as affinity and the cgroup quota allow.
  static Result<std::unique_ptr<Context>> Create(std::shared_ptr<const Model> model,
                                                 int threads = 0);

  const Model& model() const { return *model_; }
  int threads() const { return pool_->size(); }

  // Checks the inputs, runs the model and returns its outputs, which hold until the next call. An
  // output that is just an input stays in that input's memory. `step_times`, unless empty, has a
  // place for each step's duration.
  //
  // A call allocates only if it needs more memory than every call before it. After an error the
  // context is as good as before.
  Result<std::span<const TensorView>> Run(std::span<const TensorView> inputs,
                                          std::span<std::chrono::nanoseconds> step_times = {});

  // What the last call needed.
  int64_t arena_bytes() const { return binding_.value(entry_.arena_bytes); }

 private:
  // What a step's kernel is called with.
  struct Arguments {
    std::vector<void*> buffers;
    std::vector<int64_t> dimensions;
  };

  struct alignas(kFalseSharingBytes) ThreadFault {
    KernelFault fault;
  };

  Context(std::shared_ptr<const Model> model, std::unique_ptr<ThreadPool> pool);

  Status ReserveMemory();
  Status PlaceBuffers();
  void SetArguments();
  Status DescribeOutputs();
  Status RunStep(size_t position);
  Status TakeFault(const manifest::Step& step);

  std::shared_ptr<const Model> model_;
  const manifest::EntryPoint& entry_;
  std::unique_ptr<ThreadPool> pool_;
  Binding binding_;

  MemoryBlock arena_;
  MemoryBlock scratch_;
  size_t scratch_stride_ = 0;
  std::vector<ThreadFault> faults_;

  std::vector<std::span<const std::byte>> buffers_;
  std::vector<Arguments> arguments_;
  std::vector<std::vector<int64_t>> output_shapes_;
  std::vector<TensorView> outputs_;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_CONTEXT_H_
