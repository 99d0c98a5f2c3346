// Keeps `fork` from copying the library's objects while another thread is changing them.

#ifndef INGOT_RUNTIME_API_FORK_GUARD_H_
#define INGOT_RUNTIME_API_FORK_GUARD_H_

#include <cstdint>

namespace ingot::api {

// A fork waits until no guard is alive. Any number of threads may hold one, but each only one.
class ForkGuard {
 public:
  ForkGuard() { Lock(); }
  ForkGuard(const ForkGuard&) = delete;
  ~ForkGuard() { Unlock(); }

  // Suspends the guard that this thread holds.
  class Pause {
   public:
    Pause() { Unlock(); }
    Pause(const Pause&) = delete;
    ~Pause() { Lock(); }
  };

  // Is never zero, and is greater in a forked child than in its parent.
  uint64_t generation() const;

 private:
  static void Lock();
  static void Unlock();
};

}  // namespace ingot::api

#endif  // INGOT_RUNTIME_API_FORK_GUARD_H_
