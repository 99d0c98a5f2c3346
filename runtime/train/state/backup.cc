#include "runtime/train/state/backup.h"

#include "base/system/limits.h"
#include "runtime/train/state/snapshot.h"

namespace ingot::train {

uint64_t Backup::SizeFor(const Trainer& trainer) {
  uint64_t bytes = 0;
  for (const manifest::Parameter& parameter : trainer.training().parameters) {
    if (IsState(parameter)) bytes += ShareOf(trainer.bundle(), parameter).bytes();
  }
  return bytes;
}

bool Backup::Fits(const Trainer& trainer) {
  // The state, this copy, a checkpoint's copy, and as much again for the arena.
  constexpr uint64_t kCopies = 4;
  const comm::Membership* membership = trainer.group().membership();
  const uint64_t ranks = membership != nullptr ? membership->local_size() : 1;
  return kCopies * ranks * SizeFor(trainer) <= FindLimits().memory_available.value_or(UINT64_MAX);
}

Status Backup::Take(const Trainer& trainer) {
  INGOT_RETURN_IF_ERROR(CheckFinite(trainer));
  // The ranks do not meet again, so that an error here never follows a copy that has succeeded.
  Status copied = Copy(trainer);
  if (copied.ok()) return {};
  shards_.clear();
  trainer.group().Abandon(copied);
  return copied;
}

Status Backup::Copy(const Trainer& trainer) {
  const std::vector<manifest::Parameter>& parameters = trainer.training().parameters;
  for (size_t position = 0; position < parameters.size(); ++position) {
    if (!IsState(parameters[position])) continue;
    std::shared_ptr<std::vector<std::byte>>& shard = shards_[position];
    if (shard == nullptr) {
      shard = std::make_shared<std::vector<std::byte>>(
          ShareOf(trainer.bundle(), parameters[position]).bytes());
    }
    INGOT_RETURN_IF_ERROR(trainer.workspace().parameters().Read(position, *shard));
  }
  steps_ = trainer.steps();
  return {};
}

Status Backup::Restore(Trainer& trainer) const {
  if (shards_.empty()) return Failed("there is no backup of the weights");
  for (const auto& [position, shard] : shards_) {
    INGOT_RETURN_IF_ERROR(trainer.workspace().parameters().Write(position, *shard));
  }
  trainer.set_steps(steps_);
  return trainer.DropBatches();
}

std::vector<Tensor> Backup::WholeTensors(const Trainer& trainer) const {
  std::vector<Tensor> tensors;
  for (const auto& [position, shard] : shards_) {
    const manifest::Parameter& parameter = trainer.training().parameters[position];
    if (!parameter.splits.empty()) continue;
    tensors.push_back({parameter.name, parameter.type, parameter.shape, {*shard, shard}});
  }
  return tensors;
}

}  // namespace ingot::train
