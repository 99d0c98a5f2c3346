// Memory that comes back for another batch when its last user lets go, so that its pages need no
// faulting in again.

#ifndef INGOT_RUNTIME_DATA_BUFFER_POOL_H_
#define INGOT_RUNTIME_DATA_BUFFER_POOL_H_

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

namespace ingot::data {

// It lives as long as any of its buffers.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  // Aligned to a cache line. Null if memory has run out.
  std::shared_ptr<std::byte> Take(size_t size);

 private:
  struct Free {
    void operator()(std::byte* memory) const;
  };
  struct Buffer {
    std::unique_ptr<std::byte, Free> memory;
    size_t size = 0;
  };

  std::mutex mutex_;
  std::vector<Buffer> idle_;
};

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_BUFFER_POOL_H_
