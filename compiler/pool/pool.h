// Runs jobs in worker processes, so that no crash, hang or runaway allocation in one job can take
// down the compile or go unnamed.

#ifndef INGOT_COMPILER_POOL_POOL_H_
#define INGOT_COMPILER_POOL_POOL_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/text/progress.h"
#include "compiler/pool/cache.h"
#include "compiler/pool/job.h"
#include "compiler/pool/worker.h"

namespace ingot {

struct PoolOptions {
  // The path and arguments of a program that calls ServeJobs.
  std::vector<std::string> worker_command;

  // The most workers to run at once; see ChoosePoolSize.
  int workers = 1;

  JobLimits limits;

  // How often a job that loses its worker is tried in all.
  int attempts = 3;

  // Absent for no cache.
  std::optional<CacheOptions> cache;

  // Hears of each retry and each trouble with the cache. If unset, standard error does.
  std::function<void(std::string_view message)> warn;
};

// Totals over all batches.
struct PoolStatistics {
  int64_t cache_hits = 0;
  int64_t jobs_run = 0;  // Those that missed the cache, however many attempts each took.
  int64_t retries = 0;
  int64_t workers_started = 0;
  uint64_t peak_memory = 0;  // The largest sampled sum of the workers' private memory.
};

// Workers start when a job first needs them, serve batch after batch, and die with the pool. They
// also die with the thread that called Run, so use a pool from one thread.
class Pool {
 public:
  explicit Pool(PoolOptions options);
  ~Pool() { StopWorkers(); }

  // Returns an outcome for each job, in the jobs' order; a job that fails does not stop the others.
  // An error means that no worker could be started, or that a signal such as Ctrl-C stopped the
  // batch. The signal takes its usual effect once the workers are gone.
  Result<std::vector<JobOutcome>> Run(std::span<const Job> jobs);

  const PoolStatistics& statistics() const { return statistics_; }

  // The most workers that may now run, which falls below the options' when memory runs short.
  int worker_limit() const { return worker_limit_; }

 private:
  struct Batch {
    std::span<const Job> jobs;
    std::vector<JobOutcome> outcomes;
    std::deque<size_t> queue;
    ProgressBar bar;
  };

  struct Assignment {
    std::unique_ptr<Worker> worker;
    size_t job;
  };

  void QueueCacheMisses(Batch& batch);
  Status Dispatch(Batch& batch);
  Result<std::unique_ptr<Worker>> TakeWorker(bool fresh);
  void AwaitActivity() const;
  void Collect(Batch& batch);
  void Record(Batch& batch, size_t job, JobOutcome outcome, bool worker_lost);
  void LowerWorkerLimit(Batch& batch, int limit, std::string_view reason);
  void Warn(Batch& batch, std::string_view message) const;
  void StopWorkers();

  PoolOptions options_;
  int worker_limit_;
  std::optional<Cache> cache_;
  bool cache_writable_ = true;
  std::vector<Assignment> busy_;
  std::vector<std::unique_ptr<Worker>> idle_;
  PoolStatistics statistics_;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_POOL_POOL_H_
