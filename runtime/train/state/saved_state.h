// Checkpoints, for a caller that has its own loop.

#ifndef INGOT_RUNTIME_TRAIN_STATE_SAVED_STATE_H_
#define INGOT_RUNTIME_TRAIN_STATE_SAVED_STATE_H_

#include <cstdint>
#include <string>

#include "base/status.h"
#include "runtime/train/state/progress.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

// Returns when it is on the disk, and no more than `keep` remain. A directory is refused if a
// restore from it would then give another checkpoint, or if it has those of another model or run.
// All ranks call it. The leader writes the whole, since one writer can replace a checkpoint safely.
Status WriteCheckpoint(Trainer& trainer, const Progress& progress, const std::string& directory,
                       int64_t keep);

// `path` is a checkpoint, or a directory of them, of which the newest counts.
Result<Progress> RestoreCheckpoint(Trainer& trainer, const std::string& path);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_STATE_SAVED_STATE_H_
