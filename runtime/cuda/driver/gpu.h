// One GPU, through the primary context that cuBLASLt and cuDNN also use.

#ifndef INGOT_RUNTIME_CUDA_DRIVER_GPU_H_
#define INGOT_RUNTIME_CUDA_DRIVER_GPU_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>
#include <utility>

#include "base/status.h"
#include "base/text/units.h"
#include "runtime/cuda/driver/driver.h"

namespace ingot::cuda {

class Gpu {
 public:
  static Result<std::shared_ptr<Gpu>> Open(int ordinal);
  ~Gpu();

  const Driver& driver() const { return driver_; }
  CUcontext context() const { return context_; }
  int ordinal() const { return ordinal_; }
  uint64_t memory_bytes() const { return memory_bytes_; }
  const std::string& name() const { return name_; }           // "GPU 0 (NVIDIA H100)"
  int architecture() const { return architecture_; }          // 90
  int max_shared_bytes() const { return max_shared_bytes_; }  // For one block.
  Seconds timeout() const { return timeout_; }                // For one wait.

  // Gives the calling thread back the context that it had.
  class Scope {
   public:
    Scope(const Driver& driver, CUcontext previous)
        : set_current_(driver.CtxSetCurrent), previous_(previous) {}
    Scope(Scope&& other) noexcept
        : set_current_(std::exchange(other.set_current_, nullptr)), previous_(other.previous_) {}
    ~Scope() {
      if (set_current_ != nullptr) set_current_(previous_);
    }

   private:
    decltype(Driver::CtxSetCurrent) set_current_;
    CUcontext previous_;
  };

  // Makes it the calling thread's GPU while the result lives. Once it is abandoned, the
  // result is the cause of that.
  Result<Scope> Enter() const;

  // For when work has passed its deadline. Freeing anything would wait for that work without one,
  // so from then on nothing is freed.
  void Abandon(const Status& cause) const;

  // Owns a handle of the driver or a library, and must not outlive the GPU.
  template <typename Handle>
  using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

  template <typename Handle, typename Destroy>
  Owned<Handle> Own(Handle handle, Destroy destroy) const {
    return Owned<Handle>(handle, [this, destroy](Handle owned) {
      if (const Result<Scope> scope = Enter(); scope.ok()) destroy(owned);
    });
  }

  Result<Owned<CUevent>> NewEvent(bool is_timed = false) const;

 private:
  explicit Gpu(const Driver& driver) : driver_(driver) {}
  Status Describe(int ordinal);

  Driver driver_;
  int ordinal_ = 0;
  size_t memory_bytes_ = 0;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  std::string name_;
  int architecture_ = 0;
  int max_shared_bytes_ = 0;
  Seconds timeout_ = std::chrono::minutes(1);
  mutable std::atomic<bool> abandoned_ = false;
  mutable std::once_flag abandoning_;
  mutable Status cause_;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_DRIVER_GPU_H_
