// How a training run tells of its progress. It prints nothing itself.

#ifndef INGOT_RUNTIME_TRAIN_OBSERVER_H_
#define INGOT_RUNTIME_TRAIN_OBSERVER_H_

#include <cstdint>
#include <string_view>

#include "base/status.h"
#include "base/units.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

struct StepReport {
  int64_t step = 0;   // From 1.
  int64_t epoch = 0;  // From 1.
  Totals totals;
  double learning_rate = 0;
  Seconds duration{};
};

// An error ends the run.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void Note(std::string_view text) {}

  // Comes when all checks are passed, with the steps that a checkpoint has done and those in all.
  virtual Status Begin(int64_t done, int64_t steps) { return {}; }

  // Comes before any checkpoint of that step.
  virtual Status Stepped(const StepReport& report) { return {}; }
  virtual Status Evaluated(int64_t step, const Totals& totals) { return {}; }

  // Asked between steps, and between the batches of an evaluation.
  virtual bool WantsToStop() { return false; }
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_OBSERVER_H_
