// What the loop of a run needs of whoever takes its steps.

#ifndef INGOT_RUNTIME_TRAIN_LOOP_STEPPER_H_
#define INGOT_RUNTIME_TRAIN_LOOP_STEPPER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "base/status.h"
#include "base/text/units.h"
#include "runtime/data/batches.h"
#include "runtime/train/added_inputs.h"
#include "runtime/train/feed/feed.h"
#include "runtime/train/state/state_holder.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

struct TakenStep {
  Totals totals;
  int64_t epoch = 0;  // From 0.
  data::Position next;
};

// It counts its steps in the run's trainer.
class Stepper {
 public:
  virtual ~Stepper() = default;

  virtual StateHolder& state() = 0;

  // Comes once the state is restored. Returns the number of samples in an epoch.
  virtual Result<int64_t> Open(const Feed& feed) = 0;
  // These two come before the first step and after the last, however few there are.
  virtual void Begin(int64_t last_step) {}
  virtual void End() {}

  // Waits for what the next step needs. False means that a wish to stop has cut that short. An
  // error does the state no harm.
  virtual Result<bool> Prepare() = 0;
  virtual Result<TakenStep> Step(const Hyperparameters& hyperparameters) = 0;

  // Whether the state is that of the last step, which is in doubt only after an error of Step.
  virtual bool is_intact() const = 0;
  virtual Status CheckFinite() = 0;

  // Copies the state to the host, if it is finite, in place of the last such copy.
  virtual Status BackUp() = 0;
  // The tensors of that copy which this process has whole.
  virtual std::vector<Tensor> BackedUpTensors() const = 0;
  // Goes back to that copy. After another Open, steps then give what they gave before.
  virtual Status Revert() = 0;
  // Whether the copy is all that an ordinary failure leaves, so that it should be as new as can be.
  virtual bool may_be_stranded() const = 0;
  // Whether a process that holds a part of the state, and is not one of the ranks, has been lost.
  virtual bool is_stranded() const { return false; }
  // What the present weights give on the run's first batch, if that can be had.
  virtual std::optional<double> LossOnFirstBatch() { return std::nullopt; }

  // Brings the trainer's weights up to date, so that it can evaluate or save them.
  virtual Status FetchWeights() { return {}; }

  // In all steps so far.
  virtual Seconds input_wait() const = 0;
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_LOOP_STEPPER_H_
