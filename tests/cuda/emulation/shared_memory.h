// A block's shared memory, which remembers who touched each byte since the last barrier.

#ifndef INGOT_TESTS_CUDA_EMULATION_SHARED_MEMORY_H_
#define INGOT_TESTS_CUDA_EMULATION_SHARED_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ingot::emulation {

class CheckedSharedMemory {
 public:
  // What every supported architecture allows a block.
  static constexpr size_t kMostBytes = 99 << 10;

  char* data() { return bytes_; }

  void StartBlock() { block_start_ = ++epoch_; }
  void PassBarrier() { ++epoch_; }

  // Null, or what is wrong with the access, which lies inside the memory.
  const char* Touch(size_t offset, size_t size, int thread, bool writes) {
    for (size_t i = offset; i < offset + size; ++i) {
      History& byte = histories_[i];
      if (byte.written == epoch_ && byte.writer != thread) return "races with a write";
      if (writes) {
        if (byte.read == epoch_ && byte.reader != thread) return "races with a read";
        byte.written = epoch_;
        byte.writer = thread;
      } else {
        if (byte.written < block_start_) return "is of bytes that nothing has written";
        byte.reader = byte.read == epoch_ && byte.reader != thread ? kSeveral : thread;
        byte.read = epoch_;
      }
    }
    return nullptr;
  }

 private:
  static constexpr int kSeveral = -1;

  // An epoch is the time between two barriers.
  struct History {
    uint32_t written = 0;
    uint32_t read = 0;
    int writer = 0;
    int reader = 0;
  };

  alignas(16) char bytes_[kMostBytes] = {};
  std::vector<History> histories_{kMostBytes};
  uint32_t epoch_ = 0;
  uint32_t block_start_ = 0;
};

}  // namespace ingot::emulation

#endif  // INGOT_TESTS_CUDA_EMULATION_SHARED_MEMORY_H_
