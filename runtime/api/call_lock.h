// Admits one call at a time to a context or a trainer, and pauses a long call now and then.

#ifndef INGOT_RUNTIME_API_CALL_LOCK_H_
#define INGOT_RUNTIME_API_CALL_LOCK_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string_view>
#include <thread>

#include "base/status.h"
#include "runtime/api/fork_guard.h"
#include "runtime/api/include/ingot.h"
#include "runtime/poller.h"

namespace ingot::api {

// During a pause the caller's callback may stop the call, and another thread may fork. The child
// then finds the handle as if the call had been stopped.
class CallLock final : public Poller {
 public:
  // Refuses a call that overlaps another.
  template <typename Body>
  Status Run(std::string_view noun, const Body& body) {
    return Run(ForkGuard(), noun, body);
  }

  // For a thread that holds a guard already.
  template <typename Body>
  Status Run(const ForkGuard& guard, std::string_view noun, const Body& body) {
    if (holder_.exchange(guard.generation(), std::memory_order_acquire) == guard.generation()) {
      return Refusal(noun);
    }
    const Unlocker unlocker{holder_};
    SchedulePause();
    return body();
  }

  // For a body that changes nothing, and so may also run from within the callback.
  template <typename Body>
  Status RunReadOnly(std::string_view noun, const Body& body) {
    if (!IsInCallback()) return Run(noun, body);
    const ForkGuard guard;
    return body();
  }

  bool IsInCallback() const { return in_callback_.load() == std::this_thread::get_id(); }

  // For the body of Run.
  Status SetCallback(ingot_interrupt_callback callback, void* data);
  // For a body that suspends its guard throughout, so that Poll has none to suspend.
  void ExpectNoGuard() { holds_guard_ = false; }

  Status Poll() override;

 private:
  struct Unlocker {
    std::atomic<uint64_t>& holder;
    ~Unlocker() { holder.store(0, std::memory_order_release); }
  };

  Status Refusal(std::string_view noun) const;
  void SchedulePause();

  // The generation of the process whose thread holds the lock, so that a child may take it over.
  std::atomic<uint64_t> holder_ = 0;
  std::atomic<std::thread::id> in_callback_;
  bool holds_guard_ = true;
  std::chrono::nanoseconds next_pause_{};
  ingot_interrupt_callback callback_ = nullptr;
  void* callback_data_ = nullptr;
};

}  // namespace ingot::api

#endif  // INGOT_RUNTIME_API_CALL_LOCK_H_
