#include "runtime/cuda/tensors/tensor_pool.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "runtime/cuda/tensors/caller_stream.h"

namespace ingot::cuda {
namespace {

// There are eight sizes from one power of two to the next.
uint64_t SizeClass(uint64_t bytes) {
  const uint64_t step = std::max(std::bit_floor(bytes) / 8, kAllocationAlignment);
  return std::max(bytes + -bytes % step, step);
}

}  // namespace

class TensorPool::Lease final : public DeviceTensor {
 public:
  Lease(TensorPool& pool, Block block, Gpu::Owned<CUevent> done)
      : gpu_(pool.gpu_),
        pool_(pool.weak_from_this()),
        block_(std::move(block)),
        done_(std::move(done)) {}

  ~Lease() override {
    if (const auto pool = pool_.lock()) pool->Return(std::move(block_), !is_shared_);
  }

  std::byte* data() const override { return static_cast<std::byte*>(block_.memory.get()); }

  Status UseOn(void* stream) override {
    auto* const other = static_cast<CUstream>(stream);
    if (other == block_.stream) return {};
    INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, gpu_->Enter());
    INGOT_RETURN_IF_ERROR(CheckCallerStream(*gpu_, other));
    is_shared_ = true;
    return gpu_->driver().Check(gpu_->driver().StreamWaitEvent(other, done_.get(), 0),
                                "order the caller's stream");
  }

 private:
  std::shared_ptr<const Gpu> gpu_;
  std::weak_ptr<TensorPool> pool_;
  Block block_;
  Gpu::Owned<CUevent> done_;
  std::atomic<bool> is_shared_ = false;  // Among streams.
};

Result<std::shared_ptr<DeviceTensor>> TensorPool::Take(uint64_t bytes, CUstream stream,
                                                       Gpu::Owned<CUevent> done) {
  const std::scoped_lock lock(mutex_);
  Block block{nullptr, SizeClass(bytes), stream};
  const auto idle = std::ranges::find_if(
      idle_, [&](const Block& each) { return each.bytes == block.bytes && each.stream == stream; });
  if (idle != idle_.end()) {
    block = std::move(*idle);
    idle_.erase(idle);
    idle_bytes_ -= block.bytes;
  } else {
    INGOT_ASSIGN_OR_RETURN(block.memory, Allocate(*gpu_, block.bytes, "outputs"));
  }
  taken_bytes_ += block.bytes;
  most_taken_bytes_ = std::max(most_taken_bytes_, taken_bytes_);
  return std::shared_ptr<DeviceTensor>(
      std::make_shared<Lease>(*this, std::move(block), std::move(done)));
}

// Sizes that never come again would fill the GPU, so the pool keeps twice what was ever in use.
void TensorPool::Return(Block block, bool is_reusable) {
  const std::scoped_lock lock(mutex_);
  taken_bytes_ -= block.bytes;
  if (!is_reusable) return;
  idle_bytes_ += block.bytes;
  idle_.push_front(std::move(block));
  for (; idle_bytes_ > 2 * most_taken_bytes_; idle_.pop_back()) idle_bytes_ -= idle_.back().bytes;
}

}  // namespace ingot::cuda
