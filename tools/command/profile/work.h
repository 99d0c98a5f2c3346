// The arithmetic and the memory traffic of one call, step by step.

#ifndef INGOT_TOOLS_COMMAND_PROFILE_WORK_H_
#define INGOT_TOOLS_COMMAND_PROFILE_WORK_H_

#include <cstdint>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/context.h"

namespace ingot {

// Summed over the times that the step runs.
struct StepWork {
  double bytes() const { return weight_bytes + other_bytes; }

  int64_t calls = 0;
  double operations = 0;
  double weight_bytes = 0;
  double other_bytes = 0;
  double footprint = 0;  // The most bytes that it touches in one of those times.
};

struct Work {
  // The most bytes that a cache would have to hold for any kernel, or for the weights.
  double footprint() const;

  std::vector<StepWork> steps;
  double weight_footprint = 0;  // What the call reads of all weights, counting each once.
};

// Makes a call from a fresh state, since only that tells which steps run and at what sizes.
Result<Work> CountWork(Context& context, std::span<const TensorView> inputs);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_PROFILE_WORK_H_
