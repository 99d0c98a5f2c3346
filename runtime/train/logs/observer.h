// How a training run tells of its progress. It prints nothing itself.

#ifndef INGOT_RUNTIME_TRAIN_LOGS_OBSERVER_H_
#define INGOT_RUNTIME_TRAIN_LOGS_OBSERVER_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/text/units.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

struct StepReport {
  int64_t step = 0;   // From 1.
  int64_t epoch = 0;  // From 1.
  Totals totals;
  double learning_rate = 0;
  Seconds duration{};
  bool evaluation_follows = false;  // Unless the run fails or is stopped first.
};

// An error ends the run.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void Note(std::string_view text) {}

  // Comes when all checks are passed, with the steps that a checkpoint has done and those in all.
  // It comes again if the job goes back to a checkpoint, as after the loss of a server.
  virtual Status Begin(int64_t done, int64_t steps) { return {}; }

  // Comes before any checkpoint of that step.
  virtual Status Stepped(const StepReport& report) { return {}; }
  virtual Status Evaluated(int64_t step, const Totals& totals) { return {}; }

  // Says where the run's work is, for the message of a run that does not end well.
  virtual void Saved(std::string_view where) {}
  // Comes when the ranks can no longer act together. `save` writes the last good state from this
  // rank alone, and returns a text as for Saved. It needs the run's trainer, and the run to be
  // over.
  virtual void Stranded(const std::function<std::string()>& save) {}

  // Asked between steps, and between the batches of an evaluation.
  virtual bool WantsToStop() { return false; }
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_LOGS_OBSERVER_H_
