// Waiting for other ranks, so that the job knows of the wait and its failure ends it.

#ifndef INGOT_RUNTIME_COMM_WAITING_H_
#define INGOT_RUNTIME_COMM_WAITING_H_

#include <chrono>
#include <string_view>

#include "base/status.h"
#include "runtime/comm/membership.h"

namespace ingot::comm {

// Declares a wait for as long as it lives. Only a rank's main thread does that. A null membership
// stands for a job of one rank.
class Waiting {
 public:
  Waiting(Membership* membership, std::string_view what) : membership_(membership) {
    if (membership_ != nullptr) membership_->BeginWait(what);
  }
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting() {
    if (membership_ != nullptr) membership_->EndWait();
  }

 private:
  Membership* membership_;
};

// Passes the time between polls. It yields, since the awaited rank may need this core, and it
// sleeps once polls have long had nothing to do.
class Backoff {
 public:
  void Pause();

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point idle_since_ = Clock::now();
  Clock::time_point poll_start_ = idle_since_;
};

// For an error of a transport that comes outside any wait.
inline Status Explain(Membership& membership, std::string_view what, const Status& symptom) {
  if (symptom.ok()) return {};
  const Waiting waiting(&membership, what);
  return membership.Diagnose(symptom.At(what));
}

// Returns when `poll` gives true. Its errors are a transport's, and the membership explains them.
template <typename Poll>
Status Await(Membership& membership, std::string_view what, const Poll& poll) {
  const Waiting waiting(&membership, what);
  for (Backoff backoff;; backoff.Pause()) {
    const Result<bool> done = poll();
    if (!done.ok()) return membership.Diagnose(done.status().At(what));
    if (*done) return {};
    INGOT_RETURN_IF_ERROR(membership.Check());
  }
}

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_WAITING_H_
