// Matches a job's data to a trainer's inputs.

#ifndef INGOT_RUNTIME_TRAIN_FEED_FEED_H_
#define INGOT_RUNTIME_TRAIN_FEED_FEED_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "runtime/data/batches.h"
#include "runtime/train/job.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

// The batches of a run, and how they make its steps.
struct Feed : data::BatchOptions {
  int64_t batches_per_step = 1;
  std::string mixing;  // Why a batch must stay whole. Empty if it may be split anywhere.
  std::vector<std::string> notes;
};

// All but the seed and the start, which a checkpoint may decide, and the padding.
Result<Feed> TrainingFeed(const Trainer& trainer, const Job& job);

// Lets the feed pad its samples if the model ignores that, or if the user asks for it. All ranks
// call it.
Status PlanPadding(Trainer& trainer, const Job& job, Feed& feed);

// Refuses data whose last batch is shorter than an entry point can take.
Status CheckLastBatch(const Trainer& trainer, std::string_view entry_point, int64_t samples,
                      int64_t batch_size);

// Passes without end over all of the job's data for evaluation, with nothing left to chance.
Result<data::BatchOptions> EvaluationFeed(const Trainer& trainer, const Feed& training,
                                          const Job& job);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_FEED_FEED_H_
