// Brings a call's inputs to where kernels can read them.

#ifndef INGOT_RUNTIME_CUDA_TENSORS_INPUT_STAGE_H_
#define INGOT_RUNTIME_CUDA_TENSORS_INPUT_STAGE_H_

#include <memory>
#include <vector>

#include "runtime/cuda/driver/memory.h"

namespace ingot::cuda {

class InputStage {
 public:
  explicit InputStage(Stream& stream) : stream_(stream) {}

  // As Device::BeginCall. An input on the device stays where it is, if that is aligned.
  Status Place(std::span<Bytes> inputs, std::span<const uint8_t> on_device);

  // As Device::Expect. Prefetch uploads that memory on a stream of its own, beside the kernels.
  void Expect(std::vector<SharedBytes> memory) { expected_ = std::move(memory); }
  Status Prefetch();

 private:
  struct Prefetcher {
    std::unique_ptr<Stream> stream;
    DeviceMemory on_device{*stream};
    PinnedMemory staged{*stream};
    Gpu::Owned<CUevent> arrived;
    Gpu::Owned<CUevent> taken;        // The last call has copied its inputs out.
    std::vector<SharedBytes> memory;  // Holding it keeps other data from getting its addresses.
  };

  // Where on the device a prefetched input is, or null.
  const std::byte* FindPrefetched(Bytes input) const;
  Status Upload(Bytes input, size_t offset);
  Status Send();

  Stream& stream_;
  DeviceMemory on_device_{stream_};
  PinnedMemory staged_{stream_};
  // What has been staged and not yet sent. Small inputs travel together.
  size_t unsent_begin_ = 0;
  size_t unsent_end_ = 0;
  std::vector<SharedBytes> expected_;
  std::unique_ptr<Prefetcher> prefetcher_;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_TENSORS_INPUT_STAGE_H_
