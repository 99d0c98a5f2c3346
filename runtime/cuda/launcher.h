// Puts runs of kernel steps on a stream: step by step the first time, and as a CUDA graph when the
// same run comes again with the same dimensions and addresses.

#ifndef INGOT_RUNTIME_CUDA_LAUNCHER_H_
#define INGOT_RUNTIME_CUDA_LAUNCHER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "base/hash.h"
#include "base/status.h"
#include "formats/abi/kernel_abi.h"
#include "formats/manifest/manifest.h"
#include "runtime/cuda/cuda_program.h"
#include "runtime/cuda/driver/stream.h"
#include "runtime/cuda/graph_cache.h"
#include "runtime/cuda/libraries/library_steps.h"
#include "runtime/device.h"

namespace ingot::cuda {

// Where on the device each step's kernel reports an index out of range.
struct StepFaults {
  std::map<const manifest::KernelStep*, const KernelFault*> checked;
  const KernelFault* unchecked = nullptr;  // The steps that check nothing share this.
};

class Launcher {
 public:
  Launcher(const CudaProgram& program, Stream& stream, LibrarySteps& libraries,
           const StepFaults& faults)
      : program_(program), stream_(stream), libraries_(libraries), faults_(faults) {}

  Status Run(const KernelRun& run);

 private:
  // All that can differ between two occurrences of a run.
  struct Dependencies {
    std::vector<manifest::ExpressionId> values;
    std::vector<manifest::BufferId> buffers;
  };

  static Dependencies FindDependencies(const KernelRun& run);
  Digest GraphKey(const KernelRun& run);
  Status EnqueueEach(const KernelRun& run);
  Status RunTimed(const KernelRun& run);
  Status Record(size_t event);
  Status Enqueue(size_t position, const KernelRun& run);
  Status Launch(const manifest::KernelStep& step, const KernelRun& run);

  const CudaProgram& program_;
  Stream& stream_;
  LibrarySteps& libraries_;
  const StepFaults& faults_;

  std::map<const manifest::KernelStep*, Dependencies> dependencies_;  // By the run's first step.
  GraphCache graphs_;
  std::vector<Gpu::Owned<CUevent>> events_;

  // Kept for their capacity.
  std::vector<uint64_t> words_;
  std::vector<void*> parameters_;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_LAUNCHER_H_
