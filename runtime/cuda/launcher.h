// Turns kernel steps into work for a queue: a library's call where one takes it, and else the
// kernel.

#ifndef INGOT_RUNTIME_CUDA_LAUNCHER_H_
#define INGOT_RUNTIME_CUDA_LAUNCHER_H_

#include <map>
#include <vector>

#include "runtime/cuda/cuda_program.h"
#include "runtime/cuda/faults.h"
#include "runtime/cuda/graphs/work_queue.h"
#include "runtime/cuda/libraries/library_steps.h"

namespace ingot::cuda {

class Launcher {
 public:
  Launcher(const CudaProgram& program, WorkQueue& queue, const Faults& faults)
      : program_(program),
        queue_(queue),
        stream_(queue.stream()),
        faults_(faults),
        libraries_(program.libraries(), stream_) {}

  Status Start() { return libraries_.Start(); }
  Status Run(const KernelRun& run);
  // Says whether the present call has tensors of the caller's on the GPU.
  void set_shares_memory(bool shares) { shares_memory_ = shares; }
  LibraryUse use(const manifest::KernelStep& step) const { return libraries_.use(step); }

 private:
  Status RunTimed(const KernelRun& run);
  Status Record(size_t event);
  Status Add(size_t position, const KernelRun& run);
  Result<bool> AddLibraryCall(const manifest::KernelStep& step, const KernelRun& run);
  Status AddKernel(const manifest::KernelStep& step, const KernelRun& run);
  Status AddRound(const manifest::KernelStep& step, const KernelRun& run, int64_t round);
  Status ReserveScratch(int64_t bytes);

  const CudaProgram& program_;
  WorkQueue& queue_;
  Stream& stream_;
  const Faults& faults_;
  LibrarySteps libraries_;
  bool shares_memory_ = false;
  DeviceMemory scratch_{stream_};
  std::vector<Gpu::Owned<CUevent>> events_;
  std::vector<uint64_t> words_;  // Kept for its capacity.
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_LAUNCHER_H_
