// The parent's view of one worker process: hand it a request, then watch until the attempt ends.

#ifndef INGOT_COMPILER_POOL_WORKER_H_
#define INGOT_COMPILER_POOL_WORKER_H_

#include <poll.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/system/process.h"
#include "base/text/units.h"
#include "compiler/pool/channel.h"
#include "compiler/pool/job.h"

namespace ingot {

// What one attempt at a job may take before its worker is killed.
struct JobLimits {
  Seconds deadline{60};
  uint64_t memory = uint64_t{4} << 30;  // See ChildProcess::PrivateMemory.
};

// No method blocks, whatever the process does.
class Worker {
 public:
  // The longest that a caller should sleep between two checks. It bounds how late a death, a
  // deadline or an excess of memory is noticed.
  static constexpr std::chrono::milliseconds kCheckInterval{20};

  static Result<std::unique_ptr<Worker>> Start(const std::vector<std::string>& command);

  Worker(ChildProcess process, FileDescriptor channel, FileDescriptor output);

  void Begin(std::string_view request);

  // The outcome of the attempt, once it has one. Kills a worker that has passed a limit.
  std::optional<JobOutcome> Check(const JobLimits& limits);

  // What to poll for between checks.
  std::array<pollfd, 2> Interests() const;

  void Kill();

  // Whether the process can take another request.
  bool alive() const { return !killed_ && !process_.Ended(); }

  // Its private memory when last sampled.
  uint64_t memory() const { return memory_; }

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<Message> ReceiveReply();
  void CollectOutput();
  void SampleTimeAndMemory();
  JobOutcome Fail(JobFailure::Cause cause, std::string detail) const;
  JobOutcome ExplainDeath(const ExitStatus& status) const;

  ChildProcess process_;
  Channel channel_;
  FileDescriptor output_;  // The worker's standard output and error.
  bool ready_ = false;
  bool killed_ = false;
  uint64_t memory_ = 0;
  Clock::time_point memory_sampled_at_;

  // Of the current attempt.
  std::string last_output_;
  Seconds time_{};
  Clock::time_point checked_at_;
  uint64_t out_of_memory_kills_before_ = 0;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_POOL_WORKER_H_
