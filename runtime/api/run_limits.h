// What may end a run early without a callback: its deadline, and a cancellation.

#ifndef INGOT_RUNTIME_API_RUN_LIMITS_H_
#define INGOT_RUNTIME_API_RUN_LIMITS_H_

#include <atomic>
#include <chrono>
#include <cmath>
#include <memory>
#include <utility>

#include "base/status.h"
#include "runtime/api/include/ingot.h"
#include "runtime/poller.h"

struct ingot_cancellation {
  // Contexts share the flag, so that handles may be freed in any order.
  std::shared_ptr<std::atomic<bool>> is_requested = std::make_shared<std::atomic<bool>>(false);
};

namespace ingot::api {

class RunLimits final : public Poller {
 public:
  // `next` is polled while the run is within its limits.
  explicit RunLimits(Poller& next) : next_(next) {}

  Status SetTimeout(double seconds);
  Status SetCancellation(const ingot_cancellation* cancellation);

  // Precedes each call. The limits hold only for runs.
  void Begin(bool is_run);

  Status Poll() override;

 private:
  using Clock = std::chrono::steady_clock;

  Poller& next_;
  std::chrono::duration<double> timeout_{INFINITY};
  std::shared_ptr<const std::atomic<bool>> is_cancelled_;
  bool is_run_ = false;
  Clock::time_point start_;
};

}  // namespace ingot::api

#endif  // INGOT_RUNTIME_API_RUN_LIMITS_H_
