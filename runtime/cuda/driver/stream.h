// A queue of work on a GPU, on which every wait has a deadline. Except for Wait, its functions need
// the GPU to have been entered.

#ifndef INGOT_RUNTIME_CUDA_DRIVER_STREAM_H_
#define INGOT_RUNTIME_CUDA_DRIVER_STREAM_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "base/status.h"
#include "runtime/cuda/driver/gpu.h"
#include "runtime/device.h"

namespace ingot::cuda {

// The runtime keeps the device's addresses as pointers that it never follows.
inline CUdeviceptr DeviceAddress(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

class Stream {
 public:
  static Result<std::unique_ptr<Stream>> Create(const Gpu& gpu);

  const Gpu& gpu() const { return gpu_; }
  const Driver& driver() const { return gpu_.driver(); }
  CUstream handle() const { return handle_.get(); }
  bool capturing() const { return capturing_; }

  // Follows each call that adds work, and takes its result. A call that finds the driver's queue
  // full blocks with no deadline, so now and then this waits for the queue to empty.
  Status Enqueued(CUresult result, std::string_view action);

  // Without that wait, a caller's own stream can run as far ahead as the driver lets it.
  void set_throttled(bool throttled) { is_throttled_ = throttled; }

  Status Record(CUevent event);
  // Makes all later work wait for `event`, as it was last recorded.
  Status Follow(CUevent event);

  // Returns when all work is done.
  Status Wait();
  // Work may be held back, to be launched as one graph. `flush` adds it. Wait calls that, and so
  // must whoever adds work that is to come after it.
  void OnFlush(std::function<Status()> flush) { flush_ = std::move(flush); }
  Status Flush() { return flush_ ? flush_() : Status(); }
  // Has Wait call `await` first. It is for work that depends on other ranks, whose deadlines are
  // not the GPU's.
  void BeforeEachWait(std::function<Status()> await) { before_wait_ = std::move(await); }

  // The host's side of these stays as it is until the next Wait.
  Status Upload(Bytes from, std::byte* to);
  Status Download(Bytes from, std::byte* to);

  // The two must not overlap.
  Status Copy(Bytes from, std::byte* to);
  Status Zero(std::span<std::byte> bytes);

  // Records what `enqueue` adds, without running it. Null if that cannot be done.
  Gpu::Owned<CUgraph> Capture(const std::function<Status()>& enqueue);
  // During a capture, the node that has just been added. Null if there is not exactly one.
  CUgraphNode LastNode() const;

 private:
  Stream(const Gpu& gpu, Gpu::Owned<CUstream> handle) : gpu_(gpu), handle_(std::move(handle)) {}

  const Gpu& gpu_;
  Gpu::Owned<CUstream> handle_;
  std::function<Status()> before_wait_;
  std::function<Status()> flush_;
  int outstanding_ = 0;
  bool is_throttled_ = true;
  bool capturing_ = false;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_DRIVER_STREAM_H_
