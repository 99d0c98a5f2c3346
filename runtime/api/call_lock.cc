#include "runtime/api/call_lock.h"

#include <ctime>
#include <optional>

namespace ingot::api {
namespace {

// Python's callback may wait 5 ms for the GIL, which is little beside this.
constexpr std::chrono::milliseconds kPauseInterval(100);

// Several times cheaper than steady_clock, which matters since each kernel reads it.
std::chrono::nanoseconds CoarseNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

Status CallLock::SetCallback(ingot_interrupt_callback callback, void* data) {
  callback_ = callback;
  callback_data_ = data;
  return {};
}

Status CallLock::Poll() {
  if (CoarseNow() < next_pause_) return {};
  std::optional<ForkGuard::Pause> pause;
  if (holds_guard_) pause.emplace();
  in_callback_ = std::this_thread::get_id();
  const bool stop = callback_ != nullptr && callback_(callback_data_) != 0;
  in_callback_ = std::thread::id();
  SchedulePause();
  return stop ? Status(StatusCode::kDeadline, "the call was interrupted") : Status();
}

Status CallLock::Refusal(std::string_view noun) const {
  if (!IsInCallback()) {
    return BadInput("another thread is using this {0}; make a {0} for each thread", noun);
  }
  return BadInput(
      "a signal handler or a callback cannot use the {} whose call it has interrupted; set a flag "
      "there, and act on it once the call returns",
      noun);
}

void CallLock::SchedulePause() { next_pause_ = CoarseNow() + kPauseInterval; }

}  // namespace ingot::api
