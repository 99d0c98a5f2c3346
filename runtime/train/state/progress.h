// Where a run stands between two steps: what a checkpoint records and a trainer does not know.

#ifndef INGOT_RUNTIME_TRAIN_STATE_PROGRESS_H_
#define INGOT_RUNTIME_TRAIN_STATE_PROGRESS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/checkpoint/health.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/data/batches.h"

namespace ingot::train {

struct Progress {
  int64_t steps = 0;  // How many are done.
  data::Position next;
  double loss = 0;  // Of the last step.
  checkpoint::Health health;
  // As in a checkpoint's header. None for a run that has started from its bundle's weights.
  std::optional<std::string> start;

  static Progress Of(const checkpoint::Header& header) {
    return {header.step, {header.epoch, header.sample}, header.loss, header.health, header.start};
  }

  void WriteTo(checkpoint::Header& header) const {
    header.step = steps;
    header.epoch = next.epoch;
    header.sample = next.sample;
    header.loss = loss;
    header.health = health;
    if (start) header.start = *start;
  }

  void AddStep(double step_loss, data::Position position = {}) {
    ++steps;
    next = position;
    loss = step_loss;
    health.Record(steps, loss);
  }
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_STATE_PROGRESS_H_
