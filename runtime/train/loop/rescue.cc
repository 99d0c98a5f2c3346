#include "runtime/train/loop/rescue.h"

#include <filesystem>

#include "base/option.h"
#include "runtime/train/state/snapshot.h"

namespace ingot::train {
namespace {

namespace fs = std::filesystem;

bool IsTaken(const std::string& path) {
  std::error_code absent;
  return fs::exists(fs::symlink_status(path, absent)) || fs::exists(path + ".data", absent);
}

// Whether the directory then has the state, or a later one that is good.
bool AddCheckpoint(const StrandedState& state, const Trainer& trainer,
                   checkpoint::Directory& directory) {
  const Result<std::optional<int64_t>> newest = directory.NewestStep(state.last_good_step);
  if (newest.ok() && newest->value_or(0) >= state.header.step) return true;
  return MatchState(trainer.training().parameters, state.tensors).ok() &&
         directory.Add({state.header, state.tensors}, state.job.checkpoints->keep).ok();
}

// A rank that hangs keeps the lock of the run's directory, and may yet wake and write there. So the
// state goes to a new directory within that one. Empty if it cannot be written.
std::string AddCheckpointApart(const StrandedState& state, const Trainer& trainer) {
  if (!MatchState(trainer.training().parameters, state.tensors).ok()) return "";
  std::string path;
  for (int number = 1; path.empty() || IsTaken(path); ++number) {
    path = fs::path(state.job.checkpoints->directory) / std::format("rescued-{}", number);
  }
  Result<checkpoint::Directory> directory = checkpoint::Directory::Open(path);
  if (!directory.ok() || !AddCheckpoint(state, trainer, *directory)) return "";
  return std::format("step {} is saved in '{}'; give that as {} to resume from it",
                     state.header.step, path, Option("checkpoint-dir"));
}

}  // namespace

std::string NameCheckpoint(const checkpoint::Directory& directory, int64_t last_good_step) {
  const Result<std::optional<int64_t>> good = directory.NewestStep(last_good_step);
  const Result<std::optional<int64_t>> newest = directory.NewestStep();
  if (!good.ok() || !newest.ok() || !*newest) return "";
  if (!*good) return "no checkpoint is healthy, so remove them to start again";
  const std::string folder = directory.FolderOf(**good);
  if (*good == *newest) {
    return std::format("step {} is saved in '{}', and the same command resumes from there", **good,
                       folder);
  }
  return std::format("the last healthy checkpoint is '{}'; remove the later ones to resume from it",
                     folder);
}

std::string NameWeights(const std::string& path, int64_t steps) {
  return std::format("the weights of step {} are saved in '{}'", steps, path);
}

std::string PathForUnfinished(const std::string& save, int64_t steps) {
  const std::string suffix = save.substr(save.rfind('.'));
  const std::string stem = std::format("{}.step-{}", save.substr(0, save.rfind('.')), steps);
  std::string path = save;
  for (int tries = 1; IsTaken(path); ++tries) {
    path = tries == 1 ? stem + suffix : std::format("{}-{}{}", stem, tries, suffix);
  }
  return path;
}

std::string StrandedState::Save(const Trainer& trainer) const {
  const bool is_of_use = header.step > 0 && header.step <= last_good_step;
  std::string where;
  if (job.checkpoints) {
    if (auto directory = checkpoint::Directory::Open(job.checkpoints->directory); directory.ok()) {
      const bool is_saved = is_of_use && AddCheckpoint(*this, trainer, *directory);
      where = NameCheckpoint(*directory, last_good_step);
      if (is_saved) return where;
    } else {
      if (is_of_use) where = AddCheckpointApart(*this, trainer);
      if (!where.empty()) return where;
      where =
          std::format("no checkpoint could be added to those in '{}'", job.checkpoints->directory);
    }
  }
  if (!job.save || !is_of_use) return where;
  const std::string path = PathForUnfinished(*job.save, header.step);
  return SaveWeights(trainer, path, tensors).ok() ? NameWeights(path, header.step) : where;
}

}  // namespace ingot::train
