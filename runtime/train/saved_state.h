// Checkpoints, for a caller that has its own loop.

#ifndef INGOT_RUNTIME_TRAIN_SAVED_STATE_H_
#define INGOT_RUNTIME_TRAIN_SAVED_STATE_H_

#include <cstdint>
#include <string>

#include "base/status.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

// What a checkpoint has, and a trainer does not tell.
struct Progress {
  uint64_t seed = 0;
  double loss = 0;  // Of the last step.
};

// Returns when it is on the disk, and no more than `keep` remain.
Status WriteCheckpoint(Trainer& trainer, const Progress& progress, const std::string& directory,
                       int64_t keep);

// `path` is a checkpoint, or a directory of them, of which the newest whole one counts.
Result<Progress> RestoreCheckpoint(Trainer& trainer, const std::string& path);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_SAVED_STATE_H_
