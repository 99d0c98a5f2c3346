// A word that one thread changes and others wait on.

#ifndef INGOT_RUNTIME_CPU_SHARED_WORD_H_
#define INGOT_RUNTIME_CPU_SHARED_WORD_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace ingot {

// Processors fetch cache lines in pairs, so data that different threads write stays this far apart.
inline constexpr size_t kFalseSharingBytes = 128;

// Unlike std::atomic::wait, a waiter here spins for long enough to bridge the gap between two
// steps, where waking from the kernel would cost more than many a step does.
class alignas(kFalseSharingBytes) SharedWord {
 public:
  uint32_t Load() const { return value_.load(); }

  // Returns the new value. Sleepers see it only after WakeAll.
  uint32_t Add(int32_t amount) { return value_ += amount; }

  // Makes no system call unless a thread sleeps.
  void WakeAll();

  // Returns the first value seen that is not `old`.
  uint32_t AwaitChange(uint32_t old);

 private:
  std::atomic<uint32_t> value_ = 0;
  std::atomic<uint32_t> sleepers_ = 0;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_CPU_SHARED_WORD_H_
