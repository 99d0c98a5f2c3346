// Matches a job's data to a trainer's inputs.

#ifndef INGOT_RUNTIME_TRAIN_FEED_H_
#define INGOT_RUNTIME_TRAIN_FEED_H_

#include "base/status.h"
#include "runtime/data/batches.h"
#include "runtime/train/job.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

// All but the seed and the start, which a checkpoint may decide.
Result<data::BatchOptions> TrainingFeed(const Trainer& trainer, const Job& job);

// Passes without end over all of the job's data for evaluation, with nothing left to chance.
data::BatchOptions EvaluationFeed(const Trainer& trainer, const data::BatchOptions& training,
                                  const Job& job);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_FEED_H_
