// A worker's arithmetic: from weights and a work item to gradients.

#ifndef INGOT_RUNTIME_TRAIN_SERVERS_GRADIENT_WORKER_H_
#define INGOT_RUNTIME_TRAIN_SERVERS_GRADIENT_WORKER_H_

#include <cstdint>
#include <optional>
#include <span>

#include "base/status.h"
#include "runtime/data/batch_maker.h"
#include "runtime/train/feed/feed.h"
#include "runtime/train/servers/messages.h"
#include "runtime/train/servers/partition.h"
#include "runtime/train/trainer.h"

namespace ingot::train::servers {

// A step's samples can be cut at the multiples of this, and its gradients still sum to those of one
// device: anywhere if the compiler has proved the samples independent, and otherwise between
// batches.
int64_t FindGrain(const Trainer& trainer, const Feed& feed);

class GradientWorker {
 public:
  static Result<GradientWorker> Open(Trainer& trainer, const data::BatchOptions& feed);

  uint64_t seed() const { return batches_.options().seed; }

  // Leaves the sums of the work item's gradients in the trainer's parameters.
  Result<Report> Do(const WorkItem& item);

 private:
  GradientWorker(Trainer& trainer, data::BatchMaker batches)
      : trainer_(&trainer), batches_(std::move(batches)) {}

  // Of as many of the work item's samples, from `first` on, as one call takes.
  Result<data::Batch> Read(const WorkItem& item, int64_t first);
  Status ClearSums();

  Trainer* trainer_;
  data::BatchMaker batches_;
};

}  // namespace ingot::train::servers

#endif  // INGOT_RUNTIME_TRAIN_SERVERS_GRADIENT_WORKER_H_
