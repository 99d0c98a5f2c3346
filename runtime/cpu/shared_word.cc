#include "runtime/cpu/shared_word.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <climits>

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kPausesPerClockRead = 64;
// After this, a waiter offers its processor to others: the awaited thread may be queued behind it.
constexpr std::chrono::microseconds kYieldAfter(20);
constexpr std::chrono::microseconds kSleepAfter(1000);

void Pause() {
#ifdef __aarch64__
  __builtin_arm_yield();
#else
  __builtin_ia32_pause();
#endif
}

}  // namespace

void SharedWord::WakeAll() {
  if (sleepers_.load() > 0) syscall(SYS_futex, &value_, FUTEX_WAKE_PRIVATE, INT_MAX);
}

uint32_t SharedWord::AwaitChange(uint32_t old) {
  const Clock::time_point start = Clock::now();
  for (Clock::duration waited{}; waited < kSleepAfter; waited = Clock::now() - start) {
    if (waited > kYieldAfter) sched_yield();
    for (int i = 0; i < kPausesPerClockRead; ++i) {
      if (const uint32_t value = Load(); value != old) return value;
      Pause();
    }
  }
  // Either the writer sees this count, or the loop sees the writer's value.
  ++sleepers_;
  uint32_t value = 0;
  while ((value = Load()) == old) syscall(SYS_futex, &value_, FUTEX_WAIT_PRIVATE, old, nullptr);
  --sleepers_;
  return value;
}

}  // namespace ingot
