// Memory on a GPU, and memory on the host that the GPU copies to and from by itself.

#ifndef INGOT_RUNTIME_CUDA_DRIVER_MEMORY_H_
#define INGOT_RUNTIME_CUDA_DRIVER_MEMORY_H_

#include <cstdint>
#include <string_view>
#include <tuple>

#include "base/status.h"
#include "runtime/cuda/driver/gpu.h"
#include "runtime/cuda/driver/stream.h"
#include "runtime/device.h"

namespace ingot::cuda {

// Allocations are aligned to this, and so are tensors that share one.
inline constexpr uint64_t kAllocationAlignment = 256;

inline uint64_t Padded(uint64_t bytes) { return bytes + -bytes % kAllocationAlignment; }

// To free it waits for the whole GPU. `purpose` names it in an error.
Result<Gpu::Owned<void*>> Allocate(const Gpu& gpu, uint64_t size, std::string_view purpose);

// A block that only `stream` uses. It waits for the stream before it frees anything.
class StreamMemory : public Memory {
 public:
  explicit StreamMemory(Stream& stream) : stream_(stream) {}
  StreamMemory(const StreamMemory&) = delete;
  StreamMemory& operator=(const StreamMemory&) = delete;
  ~StreamMemory() override { std::ignore = stream_.Wait(); }

 protected:
  Status Release();

  Stream& stream_;
  Gpu::Owned<void*> allocation_;
};

class DeviceMemory final : public StreamMemory {
 public:
  using StreamMemory::StreamMemory;

 private:
  Status Replace(uint64_t size, bool keep, std::string_view purpose) override;
};

class PinnedMemory final : public StreamMemory {
 public:
  using StreamMemory::StreamMemory;

 private:
  Status Replace(uint64_t size, bool keep, std::string_view purpose) override;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_DRIVER_MEMORY_H_
