#include "runtime/api/run_limits.h"

#include "runtime/api/boundary.h"

namespace ingot::api {

Status RunLimits::SetTimeout(double seconds) {
  if (std::isnan(seconds) || seconds < 0) {
    return BadInput("a timeout is a number of seconds from 0 up, not {}", seconds);
  }
  timeout_ = std::chrono::duration<double>(seconds);
  return {};
}

Status RunLimits::SetCancellation(const ingot_cancellation* cancellation) {
  is_cancelled_ = cancellation != nullptr ? cancellation->is_requested : nullptr;
  return {};
}

void RunLimits::Begin(bool is_run) {
  is_run_ = is_run;
  if (std::isfinite(timeout_.count())) start_ = Clock::now();
}

Status RunLimits::Poll() {
  if (is_run_ && is_cancelled_ != nullptr && is_cancelled_->load()) {
    return {StatusCode::kDeadline, "the call was cancelled"};
  }
  if (is_run_ && std::isfinite(timeout_.count()) && Clock::now() - start_ >= timeout_) {
    return {StatusCode::kDeadline, "the call did not finish within its timeout"};
  }
  return next_.Poll();
}

}  // namespace ingot::api

ingot_error* ingot_cancellation_create(ingot_cancellation** cancellation) {
  return ingot::api::Guarded(__func__, {{"cancellation", cancellation}}, [&] {
    *cancellation = new ingot_cancellation;
    return ingot::Status();
  });
}

void ingot_cancellation_free(ingot_cancellation* cancellation) { delete cancellation; }

void ingot_cancellation_request(ingot_cancellation* cancellation) {
  if (cancellation != nullptr) cancellation->is_requested->store(true);
}

int ingot_cancellation_is_requested(const ingot_cancellation* cancellation) {
  return cancellation != nullptr && cancellation->is_requested->load() ? 1 : 0;
}
