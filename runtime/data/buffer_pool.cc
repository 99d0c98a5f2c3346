#include "runtime/data/buffer_pool.h"

#include <cstdlib>
#include <utility>

namespace ingot::data {

void BufferPool::Free::operator()(std::byte* memory) const { std::free(memory); }

std::shared_ptr<std::byte> BufferPool::Take(size_t size) {
  constexpr size_t kCacheLine = 64;
  Buffer buffer;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    buffer = std::move(idle_.back());
    idle_.pop_back();
  }
  if (buffer.memory == nullptr || buffer.size < size) {
    buffer.size = (size / kCacheLine + 1) * kCacheLine;
    buffer.memory.reset(static_cast<std::byte*>(std::aligned_alloc(kCacheLine, buffer.size)));
    if (buffer.memory == nullptr) return nullptr;
  }
  return {buffer.memory.release(),
          [pool = shared_from_this(), capacity = buffer.size](std::byte* memory) {
            const std::lock_guard lock(pool->mutex_);
            pool->idle_.push_back({std::unique_ptr<std::byte, Free>(memory), capacity});
          }};
}

}  // namespace ingot::data
