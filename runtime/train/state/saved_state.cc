#include "runtime/train/state/saved_state.h"

#include "runtime/checkpoint/directory.h"
#include "runtime/train/state/model_facts.h"
#include "runtime/train/state/snapshot.h"

namespace ingot::train {
namespace {

using checkpoint::Checkpoint;
using checkpoint::Directory;

Status CheckContinues(const Directory& directory, const checkpoint::Header& header) {
  INGOT_ASSIGN_OR_RETURN(const std::optional<int64_t> newest, directory.NewestStep());
  if (!newest) return {};
  const std::string folder = directory.FolderOf(*newest);
  if (*newest > header.step) {
    return BadInput(
        "cannot save step {} next to '{}', which is later, and which a restore would take instead; "
        "use another directory, or remove the later checkpoints",
        header.step, folder);
  }
  const Result<Checkpoint> saved = checkpoint::Read(folder, checkpoint::Verify::kShapes);
  if (!saved.ok()) return {};
  const std::vector<std::string> differences = ModelDifferences(saved->header, header);
  if (!differences.empty()) {
    return BadInput(
        "'{}' is a checkpoint of another model or optimiser, which saving there would remove in "
        "time; use another directory. They differ in:{}",
        folder, ListText(differences));
  }
  if (!StartedElsewhere(saved->header, header)) return {};
  return BadInput(
      "'{}' is a checkpoint of a run that started from other weights, which saving there would "
      "remove in time; use another directory, or restore that run to go on with it",
      folder);
}

}  // namespace

Status WriteCheckpoint(Trainer& trainer, const Progress& progress, const std::string& directory,
                       int64_t keep) {
  if (keep < 1) return BadInput("at least one checkpoint must be kept, not {}", keep);
  Checkpoint state;
  INGOT_ASSIGN_OR_RETURN(state.tensors, GatherState(trainer));
  const auto write = [&]() -> Status {
    INGOT_ASSIGN_OR_RETURN(state.header, DescribeModel(trainer.bundle()));
    state.header.seed = trainer.seed();
    progress.WriteTo(state.header);
    INGOT_ASSIGN_OR_RETURN(Directory opened, Directory::Open(directory));
    INGOT_RETURN_IF_ERROR(CheckContinues(opened, state.header));
    return opened.Add(state, keep);
  };
  comm::Group& group = trainer.group();
  return group.Agree(group.is_leader() ? write() : Status(), "the writing of a checkpoint");
}

Result<Progress> RestoreCheckpoint(Trainer& trainer, const std::string& path) {
  INGOT_ASSIGN_OR_RETURN(const Checkpoint saved, Directory::Peek(path));
  INGOT_ASSIGN_OR_RETURN(const checkpoint::Header present, DescribeModel(trainer.bundle()));
  if (const auto differences = ModelDifferences(saved.header, present); !differences.empty()) {
    return BadInput("'{}' is a checkpoint of another model or optimiser. They differ in:{}", path,
                    ListText(differences));
  }
  INGOT_RETURN_IF_ERROR(TrainerState(trainer).Restore(saved.header.step, saved.tensors));
  trainer.set_seed(saved.header.seed);
  Progress progress = Progress::Of(saved.header);
  progress.next = {};  // The caller's own loop decides what comes next.
  return progress;
}

}  // namespace ingot::train
