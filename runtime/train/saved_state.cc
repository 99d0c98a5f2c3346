#include "runtime/train/saved_state.h"

#include "runtime/checkpoint/directory.h"
#include "runtime/train/model_facts.h"
#include "runtime/train/snapshot.h"

namespace ingot::train {

using checkpoint::Checkpoint;
using checkpoint::Directory;

Status WriteCheckpoint(Trainer& trainer, const Progress& progress, const std::string& directory,
                       int64_t keep) {
  if (keep < 1) return BadInput("at least one checkpoint must be kept, not {}", keep);
  Checkpoint state{{.step = trainer.steps(), .seed = progress.seed, .loss = progress.loss}};
  INGOT_ASSIGN_OR_RETURN(state.header.model, ModelFacts(trainer.bundle()));
  INGOT_ASSIGN_OR_RETURN(state.tensors, TrainerState(trainer).CopyPart());
  INGOT_ASSIGN_OR_RETURN(Directory opened, Directory::Open(directory));
  return opened.Add(state, keep);
}

Result<Progress> RestoreCheckpoint(Trainer& trainer, const std::string& path) {
  INGOT_ASSIGN_OR_RETURN(const Checkpoint saved, Directory::Peek(path));
  INGOT_ASSIGN_OR_RETURN(const checkpoint::Facts model, ModelFacts(trainer.bundle()));
  if (const auto differences = Differences(saved.header.model, model); !differences.empty()) {
    return BadInput("'{}' is a checkpoint of another model or optimiser. They differ in:{}", path,
                    ListText(differences));
  }
  INGOT_RETURN_IF_ERROR(TrainerState(trainer).Restore(saved.header.step, saved.tensors));
  trainer.set_seed(saved.header.seed);
  return Progress{saved.header.seed, saved.header.loss};
}

}  // namespace ingot::train
