// What a rank is doing, noted on its hot path and read for each heartbeat.

#ifndef INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_ACTIVITY_H_
#define INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_ACTIVITY_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>

#include "runtime/comm/control/coordinator/control.pb.h"

namespace ingot::comm {

// It reads no clock: the coordinator times a wait by how long the serial number stands still.
class Activity {
 public:
  void SetStep(int64_t step) {
    const std::scoped_lock lock(mutex_);
    ++serial_;
    step_ = step;
  }

  // Waits may nest and overlap. The last to begin gives the name.
  void BeginWait(std::string_view what) {
    const std::scoped_lock lock(mutex_);
    ++serial_;
    ++waits_;
    length_ = what.copy(name_.data(), name_.size());
    is_polling_.store(false, std::memory_order_relaxed);
  }

  void EndWait() {
    const std::scoped_lock lock(mutex_);
    ++serial_;
    if (waits_ > 0) --waits_;
    is_polling_.store(false, std::memory_order_relaxed);
  }

  // Only a wait for a peer polls for the job's failure, which sets it apart from one for the disk.
  void NotePoll() { is_polling_.store(true, std::memory_order_relaxed); }

  // `awaits_coordinator` is the other way of waiting for peers.
  wire::Progress Read(bool awaits_coordinator) const {
    const std::scoped_lock lock(mutex_);
    wire::Progress progress;
    progress.set_serial(serial_);
    if (step_) progress.set_step(*step_);
    progress.set_wait(std::string_view(name_.data(), length_));
    progress.set_is_waiting(waits_ > 0);
    progress.set_is_blocked(waits_ > 0 && (awaits_coordinator || is_polling_));
    return progress;
  }

 private:
  std::atomic<bool> is_polling_ = false;
  mutable std::mutex mutex_;
  uint64_t serial_ = 0;
  std::optional<int64_t> step_;
  int waits_ = 0;
  std::array<char, 200> name_{};
  size_t length_ = 0;
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_ACTIVITY_H_
