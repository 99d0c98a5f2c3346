// A run's passes over its held-out data, and the best of their results.

#ifndef INGOT_RUNTIME_TRAIN_LOOP_EVALUATOR_H_
#define INGOT_RUNTIME_TRAIN_LOOP_EVALUATOR_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "base/status.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/data/batches.h"
#include "runtime/train/feed/feed.h"
#include "runtime/train/job.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

// All ranks make the same calls.
class Evaluator {
 public:
  // `best` is that of the checkpoint that the run resumes. It counts if its metric and data are the
  // job's.
  static Result<Evaluator> Open(Trainer& trainer, const Job& job, const Feed& training,
                                const checkpoint::Best& best);

  bool IsDue(int64_t step, bool ends_epoch) const {
    return job_->eval_every ? step % *job_->eval_every == 0 : ends_epoch;
  }

  // Uses each record once. Gives nothing if any rank `wants_to_stop` before the end.
  Result<std::optional<Totals>> Run(const std::function<bool()>& wants_to_stop);

  // Records the result of the trainer's present step, and returns whether it is the new best. Only
  // one that `is_due` uses up patience.
  Result<bool> Judge(const Totals& totals, bool is_due);
  const checkpoint::Best& best() const { return best_; }
  bool is_out_of_patience() const {
    return best_.evaluations_since >= job_->monitor.patience.value_or(INT64_MAX);
  }

 private:
  Evaluator(Trainer& trainer, const Job& job) : trainer_(&trainer), job_(&job) {}

  Status ReadBatch();

  Trainer* trainer_;
  const Job* job_;
  std::unique_ptr<data::Batches> batches_;  // They repeat without end.
  std::optional<data::Batch> batch_;
  checkpoint::Best best_;
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_LOOP_EVALUATOR_H_
