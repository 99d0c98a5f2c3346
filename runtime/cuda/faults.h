// The places on a GPU where kernels report an index out of range, and the way back to the host.

#ifndef INGOT_RUNTIME_CUDA_FAULTS_H_
#define INGOT_RUNTIME_CUDA_FAULTS_H_

#include <map>

#include "runtime/cuda/driver/memory.h"

namespace ingot::cuda {

class Faults {
 public:
  explicit Faults(Stream& stream) : stream_(stream) {}

  Status Start(const manifest::Program& program);

  const KernelFault* PlaceOf(const manifest::KernelStep& step) const {
    return step.checks.empty() ? unchecked_ : checked_.at(&step);
  }
  // Whether any may have been reported since they were last seen to be clear.
  bool are_pending() const { return are_pending_; }
  void NoteRun(const KernelRun& run);

  // Fetch starts a download, and Check looks at it once the stream has got that far.
  Status Fetch();
  Status Check();
  Status Clear();

 private:
  Stream& stream_;
  DeviceMemory on_device_{stream_};
  PinnedMemory on_host_{stream_};
  std::map<const manifest::KernelStep*, const KernelFault*> checked_;
  const KernelFault* unchecked_ = nullptr;  // The steps that check nothing share this.
  bool are_pending_ = false;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_FAULTS_H_
