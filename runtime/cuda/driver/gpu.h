// One GPU, through the primary context that cuBLASLt and cuDNN also use.

#ifndef INGOT_RUNTIME_CUDA_DRIVER_GPU_H_
#define INGOT_RUNTIME_CUDA_DRIVER_GPU_H_

#include <atomic>
#include <memory>
#include <string>
#include <type_traits>

#include "base/status.h"
#include "base/text/units.h"
#include "runtime/cuda/driver/driver.h"

namespace ingot::cuda {

class Gpu {
 public:
  static Result<std::unique_ptr<Gpu>> Open(int ordinal);
  ~Gpu();

  const Driver& driver() const { return driver_; }
  const std::string& name() const { return name_; }           // "GPU 0 (NVIDIA H100)"
  int architecture() const { return architecture_; }          // 90
  int max_shared_bytes() const { return max_shared_bytes_; }  // For one block.
  Seconds timeout() const { return timeout_; }                // For one wait.

  // Makes it the calling thread's GPU. Fails once it is abandoned.
  Status Enter() const;

  // For when work has passed its deadline. Freeing anything would wait for that work without one,
  // so from then on nothing is freed.
  void Abandon() const { abandoned_ = true; }

  // Owns a handle of the driver or a library, and must not outlive the GPU.
  template <typename Handle>
  using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

  template <typename Handle, typename Destroy>
  Owned<Handle> Own(Handle handle, Destroy destroy) const {
    return Owned<Handle>(handle, [this, destroy](Handle owned) {
      if (Enter().ok()) destroy(owned);
    });
  }

 private:
  explicit Gpu(const Driver& driver) : driver_(driver) {}
  Status Describe(int ordinal);

  Driver driver_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  std::string name_;
  int architecture_ = 0;
  int max_shared_bytes_ = 0;
  Seconds timeout_ = std::chrono::minutes(1);
  mutable std::atomic<bool> abandoned_ = false;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_DRIVER_GPU_H_
