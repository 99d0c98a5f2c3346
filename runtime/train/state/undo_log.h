// Lets a trainer outlive a failed step, for a caller that has its own loop. It keeps a backup and
// the batches since, and takes those steps again.

#ifndef INGOT_RUNTIME_TRAIN_STATE_UNDO_LOG_H_
#define INGOT_RUNTIME_TRAIN_STATE_UNDO_LOG_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/status.h"
#include "formats/tensors/tensor.h"
#include "runtime/train/state/backup.h"
#include "runtime/train/state/progress.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

// Each call takes the same trainer, which nothing else may train. All ranks make the same calls.
class UndoLog {
 public:
  UndoLog() = default;
  explicit UndoLog(const Progress& start) : progress_(start) {}

  const Progress& progress() const { return progress_; }

  // As the trainer's own. A batch that is refused changes nothing. Any other error takes the
  // trainer back to the last step that left a finite state, and its message says which that is.
  Status Accumulate(Trainer& trainer, std::span<const TensorView> batch);
  Result<Totals> Step(Trainer& trainer, std::span<const TensorView> batch,
                      const Hyperparameters& hyperparameters);

  // Comes before a save. A state that is not finite is such an error.
  Status Check(Trainer& trainer);

  // Goes back, and returns the error to report. The functions above do this themselves, unless the
  // error has abandoned the trainer's group. It is then due once that has connected anew.
  Status Undo(Trainer& trainer, Status cause);

 private:
  struct Call {
    std::vector<Tensor> batch;
    std::optional<Hyperparameters> hyperparameters;  // If it ends a step.
    uint64_t seed = 0;
    int64_t ignored_label = 0;
    bool separates_batches = false;
  };

  Status Begin(const Trainer& trainer);
  Status BackUp(const Trainer& trainer);
  void Record(const Trainer& trainer, std::span<const TensorView> batch,
              const std::optional<Hyperparameters>& hyperparameters);
  Status ReplayTo(Trainer& trainer, int64_t steps);

  Progress progress_;
  std::optional<bool> is_active_;  // False if memory is too short for a backup.
  Backup backup_;
  Progress backed_up_;
  std::vector<Call> calls_;  // Since the backup, or as many of them as `room_` has allowed.
  int64_t room_ = 0;         // In bytes.
  int64_t most_room_ = 0;
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_STATE_UNDO_LOG_H_
