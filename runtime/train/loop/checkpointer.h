// A run's use of its checkpoints: resuming from one, and writing more while it goes on.

#ifndef INGOT_RUNTIME_TRAIN_LOOP_CHECKPOINTER_H_
#define INGOT_RUNTIME_TRAIN_LOOP_CHECKPOINTER_H_

#include <chrono>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "runtime/checkpoint/directory.h"
#include "runtime/comm/membership.h"
#include "runtime/data/batches.h"
#include "runtime/train/job.h"
#include "runtime/train/state/progress.h"
#include "runtime/train/state/state_holder.h"

namespace ingot::train {

// Each holder of the state has one, and all make the same calls.
class Checkpointer {
 public:
  // `job` has a policy for checkpoints. `holders` is null if `state` is the only one.
  static Result<std::unique_ptr<Checkpointer>> Open(const Job& job, const Bundle& bundle,
                                                    StateHolder& state, comm::Membership* holders);

  // Puts the newest checkpoint, if there is one, into the state and the seed and start of `feed`.
  // Adds what the user should know to `notes`.
  Result<std::optional<Progress>> Resume(data::BatchOptions& feed, std::vector<std::string>& notes);

  // Follows each step. Starts a write if the number of steps calls for one.
  //
  // Only the next step's loss shows whether a checkpoint's weights are healthy, so the older
  // checkpoints stay until then.
  Status Stepped(const Progress& progress);

  // Whether the time has come for a write, or the last one has failed. Clocks differ, so if it is
  // true for any holder, all are to call StartWriting.
  bool IsDue() const;
  // Does nothing if that step is the last one saved. Gives the error of an earlier write.
  Status StartWriting(const Progress& progress);

  // Returns when the present state, which may be from before the newest checkpoint, is on the disk.
  Status Finish(const Progress& progress);

  // That of the checkpoint that was resumed, or the one that the next will record.
  const checkpoint::Best& best() const { return header_.best; }
  void set_best(const checkpoint::Best& best) { header_.best = best; }

  const checkpoint::Directory& directory() const { return directory_; }
  checkpoint::Header HeaderAt(const Progress& progress) const;

 private:
  using Clock = std::chrono::steady_clock;

  Checkpointer(const Job& job, const Bundle& bundle, StateHolder& state, comm::Membership* holders,
               checkpoint::Directory directory)
      : job_(job),
        bundle_(bundle),
        state_(state),
        holders_(holders),
        directory_(std::move(directory)) {}

  Status CheckBelongs(const checkpoint::Checkpoint& saved) const;
  Progress Adopt(const checkpoint::Header& saved, data::BatchOptions& feed,
                 std::vector<std::string>& notes);
  Status Write(const Progress& progress);
  void StartPruning(const Progress& present);
  Status AwaitWriting();

  const Job& job_;
  const Bundle& bundle_;
  StateHolder& state_;
  comm::Membership* holders_;
  checkpoint::Directory directory_;
  checkpoint::Header header_;  // All that is not Progress.
  int64_t saved_step_ = 0;
  int64_t saved_best_step_ =
      0;  // As of that, so that the best stays until a better one is written.
  bool pruning_is_due_ = false;
  Clock::time_point saved_at_ = Clock::now();
  // Comes last, so that the write ends before the rest is destroyed.
  std::shared_future<Status> writing_;
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_LOOP_CHECKPOINTER_H_
