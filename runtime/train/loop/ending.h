// What a run saves when it ends, whether it has finished or not.

#ifndef INGOT_RUNTIME_TRAIN_LOOP_ENDING_H_
#define INGOT_RUNTIME_TRAIN_LOOP_ENDING_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "runtime/train/job.h"
#include "runtime/train/logs/observer.h"
#include "runtime/train/loop/checkpointer.h"
#include "runtime/train/loop/rollback.h"
#include "runtime/train/loop/stepper.h"
#include "runtime/train/state/progress.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

// All ranks make the same call. The observers are told where the work is saved.
class Ending {
 public:
  // `checkpointer` is null if the job has no checkpoints, and `rollback` if it has no backup.
  Ending(Trainer& trainer, Stepper& stepper, const Job& job,
         std::unique_ptr<Checkpointer> checkpointer, Rollback* rollback,
         std::span<Observer* const> observers)
      : trainer_(trainer),
        stepper_(stepper),
        job_(job),
        checkpointer_(std::move(checkpointer)),
        rollback_(rollback),
        observers_(observers) {}

  // Writes a checkpoint and the weights, each even if the other fails.
  Status SaveFinished(const Progress& progress);

  // `cause` is the error that ends the run, or OK for a request to stop. Returns what to report.
  Status SaveLastGood(const Progress& progress, Status cause);

 private:
  Result<Progress> GoToLastGoodStep(const Progress& progress, Status& cause);
  Status SaveUnfinished(const Progress& good);
  bool IsStranded() const;
  void SaveBackup();
  Status SaveCheckpoint(const Progress& progress);
  Status SaveWeightsAs(const std::string& path, int64_t steps);
  void NoteHighLoss(const Progress& progress) const;
  void Note(std::string_view text) const;
  void TellSaved(std::string_view where) const;

  Trainer& trainer_;
  Stepper& stepper_;
  const Job& job_;
  std::unique_ptr<Checkpointer> checkpointer_;
  Rollback* rollback_;
  std::span<Observer* const> observers_;
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_LOOP_ENDING_H_
