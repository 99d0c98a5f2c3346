// Takes a run back to its last good step. A backup of every step would cost too much, so there is
// one now and then, and the steps since are taken again.

#ifndef INGOT_RUNTIME_TRAIN_LOOP_ROLLBACK_H_
#define INGOT_RUNTIME_TRAIN_LOOP_ROLLBACK_H_

#include <chrono>
#include <cstdint>

#include "base/status.h"
#include "base/text/units.h"
#include "runtime/comm/group.h"
#include "runtime/data/batches.h"
#include "runtime/train/job.h"
#include "runtime/train/loop/stepper.h"
#include "runtime/train/state/progress.h"

namespace ingot::train {

// All ranks make the same calls, and the first is BackUp.
class Rollback {
 public:
  // The run takes the steps after `done`, up to `last_step`.
  Rollback(Stepper& stepper, comm::Group& group, const Job& job, const Feed& feed, int64_t done,
           int64_t last_step)
      : stepper_(stepper),
        group_(group),
        job_(job),
        feed_(feed),
        done_before_(done),
        last_step_(last_step) {}

  // Clocks differ, so if this is true on any rank, all are to call BackUp.
  bool IsDue(const Progress& present) const;
  Status BackUp(const Progress& present);
  const Progress& backed_up() const { return backed_up_; }

  // Leaves the state of the last step up to `present` that is finite and still of use. If it finds
  // that the trouble began earlier than `cause` says, it replaces that.
  Result<Progress> GoBack(const Progress& present, Status& cause);
  // After that has failed: any later backup or checkpoint is of no use.
  int64_t last_good_step() const { return last_good_step_; }

 private:
  using Clock = std::chrono::steady_clock;

  Result<Progress> GoBackToHealth(const Progress& ruined);
  Result<Progress> ReplayTo(int64_t steps, Status& cause);
  Result<TakenStep> RepeatStep(int64_t step);
  bool IsRuined(const Progress& progress);

  Stepper& stepper_;
  comm::Group& group_;
  const Job& job_;
  const Feed& feed_;
  const int64_t done_before_;
  const int64_t last_step_;
  Progress backed_up_;
  int64_t last_good_step_ = INT64_MAX;
  const Clock::time_point began_ = Clock::now();
  Clock::time_point backed_up_at_;
  Seconds spent_{};
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_LOOP_ROLLBACK_H_
