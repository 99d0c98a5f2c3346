// What goes into the pool and what comes out. The pool never looks inside a request or a result.

#ifndef INGOT_COMPILER_POOL_JOB_H_
#define INGOT_COMPILER_POOL_JOB_H_

#include <cstdint>
#include <optional>
#include <string>

#include "base/status.h"
#include "base/text/units.h"

namespace ingot {

struct Job {
  std::string label;    // Names the job to people. It has no effect on the result.
  std::string request;  // The cache's key: with the worker's build, it determines the result.
  double cost = 0;      // An estimate of the time, in any unit. The costliest job starts first.
};

// Why one attempt at a job gave no result.
struct JobFailure {
  enum class Cause : uint8_t {
    kSignal,    // The worker crashed, or something outside the pool killed it.
    kDeadline,  // The worker hung, or was suspended.
    kMemory,    // The worker passed its cap, or the system ran out of memory and killed it.
    kError,     // The worker's handler returned an error, or the worker exited.
  };

  // The detail, then the last output as an indented block.
  std::string Describe() const;

  // How a command ends that fails for this reason.
  StatusCode code() const {
    return cause == Cause::kDeadline ? StatusCode::kDeadline : StatusCode::kFailed;
  }

  Cause cause = Cause::kError;
  std::string detail;       // "the worker was killed by SIGSEGV", or the handler's own message.
  std::string last_output;  // The end of what the worker printed during this attempt.
};

struct JobOutcome {
  bool ok() const { return !failure.has_value(); }

  std::string result;
  std::optional<JobFailure> failure;  // That of the last attempt, if none succeeded.
  Seconds time{};                     // Of the last attempt, without the wait in the queue.
  int attempts = 0;                   // Zero for a result from the cache.
};

}  // namespace ingot

#endif  // INGOT_COMPILER_POOL_JOB_H_
