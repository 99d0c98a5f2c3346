// One thread does everything, in a loop: give queued jobs to workers, sleep until one has something
// to say or it is time to check on them, and collect the attempts that have ended. Nothing in the
// loop waits on any one worker, which is why no worker can make it hang.

#include "compiler/pool/pool.h"

#include <poll.h>

#include <algorithm>
#include <format>
#include <utility>

#include "base/system/process.h"
#include "base/text/printable.h"
#include "base/text/units.h"
#include "compiler/pool/build_identity.h"

namespace ingot {

Pool::Pool(PoolOptions options)
    : options_(std::move(options)), worker_limit_(std::max(1, options_.workers)) {
  if (options_.cache) cache_.emplace(*options_.cache, BuildIdentity(options_.worker_command));
}

Result<std::vector<JobOutcome>> Pool::Run(std::span<const Job> jobs) {
  const InterruptGuard guard;
  Batch batch{.jobs = jobs,
              .outcomes = std::vector<JobOutcome>(jobs.size()),
              .queue = {},
              .bar = ProgressBar("Compiling kernels", jobs.size())};
  QueueCacheMisses(batch);
  while (!InterruptGuard::Interrupted()) {
    INGOT_RETURN_IF_ERROR(Dispatch(batch));
    if (busy_.empty()) return std::move(batch.outcomes);
    batch.bar.Update(jobs.size() - batch.queue.size() - busy_.size(), jobs[busy_[0].job].label);
    AwaitActivity();
    Collect(batch);
  }
  StopWorkers();
  return Failed("interrupted");
}

void Pool::QueueCacheMisses(Batch& batch) {
  for (size_t job = 0; job < batch.jobs.size() && !InterruptGuard::Interrupted(); ++job) {
    if (auto result = cache_ ? cache_->Find(batch.jobs[job].request) : std::nullopt) {
      batch.outcomes[job].result = *std::move(result);
      ++statistics_.cache_hits;
    } else {
      batch.queue.push_back(job);
      ++statistics_.jobs_run;
    }
  }
  // Longest first, so that the batch does not end with one worker on a long job and the rest idle.
  std::ranges::stable_sort(batch.queue, std::greater(),
                           [&](size_t job) { return batch.jobs[job].cost; });
}

Status Pool::Dispatch(Batch& batch) {
  while (!batch.queue.empty() && std::cmp_less(busy_.size(), worker_limit_)) {
    const size_t job = batch.queue.front();
    Result<std::unique_ptr<Worker>> worker = TakeWorker(/*fresh=*/batch.outcomes[job].attempts > 0);
    if (!worker.ok()) {
      if (busy_.empty()) return worker.status();
      // The system has run out of processes or descriptors, and the workers at hand will do.
      LowerWorkerLimit(batch, static_cast<int>(busy_.size()), worker.status().message());
      break;
    }
    (*worker)->Begin(batch.jobs[job].request);
    busy_.push_back({.worker = *std::move(worker), .job = job});
    batch.queue.pop_front();
  }
  return {};
}

Result<std::unique_ptr<Worker>> Pool::TakeWorker(bool fresh) {
  // A fresh worker takes an idle one's place, so that their number stays within the limit.
  while (!idle_.empty()) {
    std::unique_ptr<Worker> worker = std::move(idle_.back());
    idle_.pop_back();
    if (fresh) break;
    if (worker->alive()) return worker;
  }
  Result<std::unique_ptr<Worker>> worker = Worker::Start(options_.worker_command);
  if (worker.ok()) ++statistics_.workers_started;
  return worker;
}

void Pool::AwaitActivity() const {
  std::vector<pollfd> interests;
  for (const Assignment& assignment : busy_) {
    std::ranges::copy(assignment.worker->Interests(), std::back_inserter(interests));
  }
  const Seconds patience = std::min<Seconds>(Worker::kCheckInterval, options_.limits.deadline);
  poll(interests.data(), interests.size(),
       static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(patience).count()));
}

void Pool::Collect(Batch& batch) {
  uint64_t memory = 0;
  for (const std::unique_ptr<Worker>& worker : idle_) memory += worker->memory();
  for (auto& [worker, job] : busy_) {
    std::optional<JobOutcome> outcome = worker->Check(options_.limits);
    memory += worker->memory();
    if (!outcome) continue;
    const bool lost = !worker->alive();
    if (!lost) idle_.push_back(std::move(worker));
    worker.reset();
    Record(batch, job, *std::move(outcome), lost);
  }
  statistics_.peak_memory = std::max(statistics_.peak_memory, memory);
  std::erase_if(busy_, [](const Assignment& assignment) { return assignment.worker == nullptr; });
  while (!idle_.empty() && std::cmp_greater(busy_.size() + idle_.size(), worker_limit_)) {
    idle_.pop_back();
  }
}

void Pool::Record(Batch& batch, size_t job, JobOutcome outcome, bool worker_lost) {
  using enum JobFailure::Cause;
  JobOutcome& recorded = batch.outcomes[job];
  const bool late_before = recorded.failure && recorded.failure->cause == kDeadline;
  outcome.attempts = recorded.attempts + 1;
  recorded = std::move(outcome);

  if (!recorded.failure) {
    if (!cache_ || !cache_writable_) return;
    const Status stored = cache_->Store(batch.jobs[job].request, recorded.result);
    cache_writable_ = stored.ok();
    if (!stored.ok()) Warn(batch, "new kernels are not being cached: " + stored.message());
    return;
  }

  // A job that misses the deadline twice is slow, not unlucky, and each try is a long wait.
  const JobFailure& failure = *recorded.failure;
  const bool hopeless = !worker_lost || (late_before && failure.cause == kDeadline);
  if (!hopeless && recorded.attempts < options_.attempts) {
    Warn(batch, std::format("{}: {}; retrying", batch.jobs[job].label, failure.detail));
    batch.queue.push_front(job);
    ++statistics_.retries;
  }
  if (failure.cause == kMemory) {
    const int running = std::min(worker_limit_, static_cast<int>(busy_.size()));
    LowerWorkerLimit(batch, std::max(1, running / 2), "a worker was killed for memory");
  }
}

void Pool::LowerWorkerLimit(Batch& batch, int limit, std::string_view reason) {
  if (limit >= worker_limit_) return;
  worker_limit_ = limit;
  Warn(batch, std::format("{}; continuing with {}", reason, FormatCount(limit, "worker")));
}

void Pool::Warn(Batch& batch, std::string_view message) const {
  batch.bar.Erase();
  if (options_.warn) {
    options_.warn(message);
  } else {
    PrintWarning(message);
  }
}

void Pool::StopWorkers() {
  for (Assignment& assignment : busy_) idle_.push_back(std::move(assignment.worker));
  busy_.clear();
  // All are killed before any is waited for, so that they end together.
  for (const std::unique_ptr<Worker>& worker : idle_) worker->Kill();
  idle_.clear();
}

}  // namespace ingot
