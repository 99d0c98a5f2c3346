// A run's use of its checkpoints: resuming from one, and writing more while it goes on.

#ifndef INGOT_RUNTIME_TRAIN_CHECKPOINTER_H_
#define INGOT_RUNTIME_TRAIN_CHECKPOINTER_H_

#include <chrono>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/checkpoint/directory.h"
#include "runtime/data/batches.h"
#include "runtime/train/job.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

class Checkpointer {
 public:
  // `job` has a policy for checkpoints.
  static Result<std::unique_ptr<Checkpointer>> Open(const Job& job, Trainer& trainer);

  // Puts the newest checkpoint, if there is one, into the trainer and the seed and start of `feed`,
  // and returns the loss of its step. Adds what the user should know to `notes`.
  Result<std::optional<double>> Resume(data::BatchOptions& feed, std::vector<std::string>& notes);

  // Follows each step. Starts a write if one is due, and gives the error of an earlier one.
  Status Stepped(data::Position next, double loss);

  // Returns when the last step is on the disk.
  Status Finish();

 private:
  using Clock = std::chrono::steady_clock;

  Checkpointer(const Job& job, Trainer& trainer, checkpoint::Directory directory)
      : job_(job), trainer_(trainer), directory_(std::move(directory)) {}

  Status Restore(const checkpoint::Checkpoint& saved, data::BatchOptions& feed,
                 std::vector<std::string>& notes);
  Status StartWriting();
  Status AwaitWriting() { return writing_.valid() ? writing_.get() : Status(); }

  const Job& job_;
  Trainer& trainer_;
  checkpoint::Directory directory_;
  checkpoint::Header header_;  // As of the last step.
  int64_t saved_step_ = 0;
  Clock::time_point saved_at_ = Clock::now();
  std::future<Status> writing_;  // Comes last, so that the write ends before the rest is destroyed.
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_CHECKPOINTER_H_
