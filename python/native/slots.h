// A fixed number of places, each of which one thread holds at a time.

#ifndef INGOT_PYTHON_NATIVE_SLOTS_H_
#define INGOT_PYTHON_NATIVE_SLOTS_H_

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "python/native/call_limits.h"
#include "python/native/interruptible.h"

namespace ingot::python {

class Slots {
 public:
  explicit Slots(size_t count);
  ~Slots() { RecoverFromFork(); }

  // Frees what the threads of a parent process held. It needs the GIL, and precedes each Hold.
  void RecoverFromFork();

  // Whether this thread holds them all, as in a signal handler that has interrupted a call.
  bool AreAllMine();

  // Waits for a free slot and takes the first, so that calls that never overlap use only one. It
  // throws if `call` is stopped, or reaches its limits.
  class Hold {
   public:
    Hold(Slots& slots, Interruptible& call, const CallLimits& limits)
        : slots_(slots), index_(slots.Take(call, limits)) {}
    Hold(const Hold&) = delete;
    ~Hold() { slots_.Release(index_); }

    size_t index() const { return index_; }

   private:
    Slots& slots_;
    size_t index_;
  };

 private:
  size_t Take(Interruptible& call, const CallLimits& limits);
  void Release(size_t index);

  uint64_t forks_;
  std::mutex mutex_;
  std::condition_variable released_;
  std::vector<std::thread::id> holders_;
};

}  // namespace ingot::python

#endif  // INGOT_PYTHON_NATIVE_SLOTS_H_
