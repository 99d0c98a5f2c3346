// The timeout and the cancellation of one call, which cover its wait for a context too.

#ifndef INGOT_PYTHON_NATIVE_CALL_LIMITS_H_
#define INGOT_PYTHON_NATIVE_CALL_LIMITS_H_

#include <algorithm>
#include <chrono>
#include <cmath>

#include "ingot.hpp"

namespace ingot::python {

class CallLimits {
 public:
  CallLimits() = default;
  // `cancellation` may be null.
  CallLimits(double timeout, const Cancellation* cancellation)
      : timeout_(timeout), cancellation_(cancellation) {
    if (std::isfinite(timeout)) start_ = Clock::now();
  }

  double SecondsLeft() const {
    if (!std::isfinite(timeout_)) return timeout_;
    return std::max(timeout_ - std::chrono::duration<double>(Clock::now() - start_).count(), 0.0);
  }

  void ThrowIfReached() const {
    if (cancellation_ != nullptr && cancellation_->is_requested()) {
      throw Error(INGOT_DEADLINE, "the call was cancelled");
    }
    if (SecondsLeft() == 0) {
      throw Error(INGOT_DEADLINE, "the call did not finish within its timeout");
    }
  }

  void ApplyTo(Context& context) const {
    context.SetTimeout(SecondsLeft());
    context.SetCancellation(cancellation_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  double timeout_ = INFINITY;
  const Cancellation* cancellation_ = nullptr;
  Clock::time_point start_;
};

}  // namespace ingot::python

#endif  // INGOT_PYTHON_NATIVE_CALL_LIMITS_H_
