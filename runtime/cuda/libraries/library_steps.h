// Hands one stream's steps to cuBLASLt and cuDNN, with a plan for each set of dimensions.

#ifndef INGOT_RUNTIME_CUDA_LIBRARIES_LIBRARY_STEPS_H_
#define INGOT_RUNTIME_CUDA_LIBRARIES_LIBRARY_STEPS_H_

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/hash.h"
#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "runtime/cuda/driver/memory.h"
#include "runtime/cuda/driver/stream.h"
#include "runtime/cuda/libraries/library.h"
#include "runtime/device.h"

namespace ingot::cuda {

class LibrarySteps {
 public:
  LibrarySteps(const PerLibrary<Library>& libraries, Stream& stream)
      : libraries_(libraries), stream_(stream), workspace_(stream) {}

  Status Start();

  // Returns whether a library took the step. If none did, the step's kernel is to run.
  Result<bool> Enqueue(const manifest::KernelStep& step, const KernelRun& run);

  LibraryUse use(const manifest::KernelStep& step) const {
    return uses_.contains(&step) ? uses_.at(&step) : LibraryUse();
  }

  // Sizes that never repeat would fill memory with plans. Graphs that use them must go too.
  bool has_too_many_plans() const;
  Status DropPlans();

 private:
  Status Offer(const manifest::LibraryCall& form, const KernelRun& run, bool& spoiled_capture);

  const PerLibrary<Library>& libraries_;
  Stream& stream_;
  DeviceMemory workspace_;
  PerLibrary<Planner> planners_;
  std::map<Digest, Result<std::unique_ptr<Plan>>> plans_;  // Refusals are kept too.
  std::vector<std::unique_ptr<Plan>> retired_;  // They failed, and earlier work may still use them.
  std::map<const manifest::KernelStep*, LibraryUse> uses_;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_LIBRARIES_LIBRARY_STEPS_H_
