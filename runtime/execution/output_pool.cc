#include "runtime/execution/output_pool.h"

#include <atomic>
#include <cstdlib>

namespace ingot {
namespace {

constexpr size_t kLeastBytes = 16 << 10;
// As DLPack asks.
constexpr size_t kAlignment = 256;

class HostBlock final : public DeviceTensor {
 public:
  explicit HostBlock(size_t bytes)
      : data_(
            static_cast<std::byte*>(std::aligned_alloc(kAlignment, bytes + -bytes % kAlignment))) {}
  HostBlock(const HostBlock&) = delete;
  ~HostBlock() override { std::free(data_); }

  std::byte* data() const override { return data_; }
  Status UseOn(void* stream) override { return {}; }

 private:
  std::byte* data_;
};

}  // namespace

std::shared_ptr<DeviceTensor> OutputPool::Take(size_t bytes) {
  if (bytes < kLeastBytes) return nullptr;
  const auto is_free = [](const Block& block) { return block.memory.use_count() <= 1; };
  // If the caller holds both, the older becomes its own.
  if (!is_free(blocks_[0])) std::swap(blocks_[0], blocks_[1]);
  Block& block = blocks_[0];
  // A small output must not keep a large block alive.
  if (is_free(block) && bytes <= block.bytes && block.bytes / 2 <= bytes) {
    std::atomic_thread_fence(std::memory_order_acquire);
    return block.memory;
  }
  block = {};
  auto memory = std::make_shared<HostBlock>(bytes);
  if (memory->data() != nullptr) block = {std::move(memory), bytes};
  return block.memory;
}

}  // namespace ingot
