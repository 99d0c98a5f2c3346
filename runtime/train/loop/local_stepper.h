// Steps that a trainer takes itself, alone or as one rank, on batches that it reads itself.

#ifndef INGOT_RUNTIME_TRAIN_LOOP_LOCAL_STEPPER_H_
#define INGOT_RUNTIME_TRAIN_LOOP_LOCAL_STEPPER_H_

#include <cstdint>
#include <memory>

#include "runtime/data/batches.h"
#include "runtime/train/loop/stepper.h"
#include "runtime/train/state/backup.h"
#include "runtime/train/state/snapshot.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

class LocalStepper final : public Stepper {
 public:
  explicit LocalStepper(Trainer& trainer) : trainer_(trainer), state_(trainer) {}

  StateHolder& state() override { return state_; }
  Result<int64_t> Open(const Feed& feed) override;
  void Begin(int64_t last_step) override { last_step_ = last_step; }
  void End() override { batches_.reset(); }
  Result<bool> Prepare() override;
  Result<TakenStep> Step(const Hyperparameters& hyperparameters) override;
  bool is_intact() const override { return is_intact_; }
  Status CheckFinite() override { return train::CheckFinite(trainer_); }
  Status BackUp() override { return backup_.Take(trainer_); }
  std::vector<Tensor> BackedUpTensors() const override { return backup_.WholeTensors(trainer_); }
  Status Revert() override;
  bool may_be_stranded() const override { return trainer_.group().size() > 1; }
  std::optional<double> LossOnFirstBatch() override;
  Seconds input_wait() const override { return input_wait_; }

 private:
  Status ReadBatch();
  void AnnounceNextBatch();
  Status InStep(const Status& status) const;

  Trainer& trainer_;
  TrainerState state_;
  int64_t batches_per_step_ = 1;  // Or as many as the epoch has left.
  int64_t last_step_ = 0;
  std::unique_ptr<data::Batches> batches_;
  decltype(Feed::needed_rows) needed_rows_;
  data::Batch batch_;
  std::vector<Tensor> first_batch_;
  Backup backup_;
  bool is_intact_ = true;
  Seconds input_wait_{};
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_LOOP_LOCAL_STEPPER_H_
