#include "runtime/train/state/undo_log.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "runtime/train/state/snapshot.h"

namespace ingot::train {
namespace {

// A step reads and writes the whole state several times, so a backup this seldom costs little.
constexpr int64_t kStepsPerBackup = 64;
// The batches may take as much memory as the backup, or this much.
constexpr uint64_t kLeastRoom = 16 << 20;

Tensor CopyOf(const TensorView& tensor) {
  const auto data =
      std::make_shared<std::vector<std::byte>>(tensor.data.begin(), tensor.data.end());
  return {std::string(tensor.name),
          tensor.type,
          {tensor.shape.begin(), tensor.shape.end()},
          {*data, data}};
}

}  // namespace

Status UndoLog::Accumulate(Trainer& trainer, std::span<const TensorView> batch) {
  INGOT_RETURN_IF_ERROR(Begin(trainer));
  const int64_t runs = trainer.runs();
  if (const Status status = trainer.Accumulate(batch); !status.ok()) {
    return trainer.runs() == runs ? status : Undo(trainer, status);
  }
  INGOT_RETURN_IF_ERROR(trainer.group().Agree({}, "the end of a batch"));
  Record(trainer, batch, std::nullopt);
  return {};
}

Result<Totals> UndoLog::Step(Trainer& trainer, std::span<const TensorView> batch,
                             const Hyperparameters& hyperparameters) {
  INGOT_RETURN_IF_ERROR(Begin(trainer));
  const int64_t runs = trainer.runs();
  Result<Totals> totals = trainer.Step(batch, hyperparameters);
  if (!totals.ok()) return trainer.runs() == runs ? totals : Undo(trainer, totals.status());
  // No rank counts a step that another may yet fail.
  INGOT_RETURN_IF_ERROR(trainer.group().Agree({}, "the end of a step"));
  progress_.AddStep(totals->loss());
  Record(trainer, batch, hyperparameters);
  if (!*is_active_ || (room_ >= 0 && progress_.steps - backed_up_.steps < kStepsPerBackup)) {
    return totals;
  }
  const Status backed_up = BackUp(trainer);
  return backed_up.ok() ? totals : Undo(trainer, backed_up);
}

Status UndoLog::Check(Trainer& trainer) {
  const Status finite = CheckFinite(trainer);
  return finite.ok() ? finite : Undo(trainer, finite);
}

Status UndoLog::Begin(const Trainer& trainer) {
  if (is_active_.has_value()) return {};
  // Shards may differ in size, and all ranks must take their backups at the same steps.
  std::array<uint64_t, 2> sums = {Backup::Fits(trainer) ? 0U : 1U, Backup::SizeFor(trainer)};
  INGOT_RETURN_IF_ERROR(trainer.group().Agree({}, "the first backup", sums));
  const bool fits = sums[0] == 0;
  most_room_ = static_cast<int64_t>(std::max(sums[1] / trainer.group().size(), kLeastRoom));
  if (fits) INGOT_RETURN_IF_ERROR(BackUp(trainer));
  is_active_ = fits;
  return {};
}

Status UndoLog::BackUp(const Trainer& trainer) {
  INGOT_RETURN_IF_ERROR(backup_.Take(trainer));
  backed_up_ = progress_;
  calls_.clear();
  room_ = most_room_;
  return {};
}

void UndoLog::Record(const Trainer& trainer, std::span<const TensorView> batch,
                     const std::optional<Hyperparameters>& hyperparameters) {
  if (!*is_active_) return;
  for (const TensorView& tensor : batch) room_ -= std::ssize(tensor.data);
  if (room_ < 0) return;
  Call call = {
      {}, hyperparameters, trainer.seed(), trainer.ignored_label(), trainer.separates_batches()};
  for (const TensorView& tensor : batch) call.batch.push_back(CopyOf(tensor));
  calls_.push_back(std::move(call));
}

Status UndoLog::Undo(Trainer& trainer, Status cause) {
  if (trainer.group().is_abandoned() || !is_active_.has_value()) return cause;
  const auto with = [&](std::string_view outcome) {
    return Status(cause.code(), std::format("{}; {}", cause.message(), outcome));
  };
  if (!*is_active_) return with("memory was too short for a backup, so restore a checkpoint");
  const uint64_t seed = trainer.seed();
  // A replay that fails has found an earlier cause, and how far the next one can go.
  Status replayed = ReplayTo(trainer, progress_.steps);
  if (!replayed.ok()) {
    cause = replayed;
    replayed = ReplayTo(trainer, progress_.steps);
  }
  trainer.set_seed(seed);
  if (!replayed.ok() || !BackUp(trainer).ok()) return with("restore a checkpoint");
  return with(std::format("the trainer is back where step {} left it", progress_.steps));
}

Status UndoLog::ReplayTo(Trainer& trainer, int64_t steps) {
  INGOT_RETURN_IF_ERROR(backup_.Restore(trainer));
  progress_ = backed_up_;
  for (const Call& call : calls_) {
    if (progress_.steps == steps) break;
    trainer.set_seed(call.seed);
    trainer.set_ignored_label(call.ignored_label);
    trainer.set_separates_batches(call.separates_batches);
    if (!call.hyperparameters) {
      INGOT_RETURN_IF_ERROR(trainer.Accumulate(Views(call.batch)));
      continue;
    }
    INGOT_ASSIGN_OR_RETURN(const Totals totals,
                           trainer.Step(Views(call.batch), *call.hyperparameters));
    INGOT_RETURN_IF_ERROR(CheckFinite(trainer));
    progress_.AddStep(totals.loss());
  }
  // The calls may end within a step that was too large to record.
  return progress_.steps == steps ? Status() : ReplayTo(trainer, progress_.steps);
}

}  // namespace ingot::train
