// A whole training run: from the newest checkpoint, through the data, to the saved weights.

#ifndef INGOT_RUNTIME_TRAIN_LOOP_LOOP_H_
#define INGOT_RUNTIME_TRAIN_LOOP_LOOP_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/text/units.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/train/job.h"
#include "runtime/train/logs/observer.h"
#include "runtime/train/loop/stepper.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

struct Summary {
  bool stopped = false;  // Whether an observer ended the run early.
  int64_t steps = 0;     // These two include what a checkpoint had done.
  int64_t epochs = 0;    // Those that are complete.
  std::optional<int64_t> resumed_from;
  int64_t batch_size = 0;
  std::optional<double> loss;        // Of the last step.
  std::optional<Totals> evaluation;  // The last.
  checkpoint::Best best;
  bool ran_out_of_patience = false;
  std::vector<std::string> class_names;  // Of a folder of images.

  // Of this run's steps, with their checkpoints and without evaluation. They start when the first
  // batch has come.
  int64_t samples = 0;
  Seconds duration{};
  Seconds input_wait{};
};

// However it ends, it saves the last good state if the job has a place for that, and tells the
// observers where. In a job of several ranks all call it, and any rank's observers can stop all.
Result<Summary> Train(Trainer& trainer, const Job& job, std::span<Observer* const> observers);

// The same, with the steps of `stepper`. The trainer only evaluates and saves.
Result<Summary> Train(Trainer& trainer, Stepper& stepper, const Job& job,
                      std::span<Observer* const> observers);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_LOOP_LOOP_H_
