#include "python/native/slots.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <memory>

#include "ingot.hpp"

namespace ingot::python {
namespace {

constexpr double kCheckSeconds = 0.1;
const std::thread::id kNobody;

// How many lie between the process that loaded the extension and this one.
uint64_t forks = 0;

[[gnu::constructor]] void CountForks() {
  pthread_atfork(nullptr, nullptr, [] { ++forks; });
}

}  // namespace

Slots::Slots(size_t count) : forks_(forks), holders_(count) {}

void Slots::RecoverFromFork() {
  if (forks_ == forks) return;
  forks_ = forks;
  // The old ones are not destroyed, since that waits for threads that do not exist here.
  std::construct_at(&mutex_);
  std::construct_at(&released_);
  std::ranges::fill(holders_, kNobody);
}

bool Slots::AreAllMine() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count(holders_, std::this_thread::get_id()) == std::ssize(holders_);
}

size_t Slots::Take(Interruptible& call, const CallLimits& limits) {
  std::unique_lock lock(mutex_);
  const auto first_free = [&] { return std::ranges::find(holders_, kNobody); };
  const auto interval = [&] {
    return std::chrono::duration<double>(std::min(kCheckSeconds, limits.SecondsLeft()));
  };
  while (!released_.wait_for(lock, interval(), [&] { return first_free() != holders_.end(); })) {
    lock.unlock();
    limits.ThrowIfReached();
    if (call.ShouldStop()) throw Error(INGOT_DEADLINE, "the call was interrupted");
    lock.lock();
  }
  const auto slot = first_free();
  *slot = std::this_thread::get_id();
  return slot - holders_.begin();
}

void Slots::Release(size_t index) {
  const std::scoped_lock lock(mutex_);
  holders_[index] = kNobody;
  released_.notify_one();
}

}  // namespace ingot::python
