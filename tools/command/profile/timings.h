// The times of repeated runs, and their statistics.

#ifndef INGOT_TOOLS_COMMAND_PROFILE_TIMINGS_H_
#define INGOT_TOOLS_COMMAND_PROFILE_TIMINGS_H_

#include <chrono>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/context.h"

namespace ingot {

// One for each run.
using Samples = std::vector<double>;

// Interpolates between neighbours, as NumPy does.
double Quantile(Samples samples, double fraction);

// Four runs in five lie between the two percentiles.
struct Spread {
  double median = 0;
  double p10 = 0;
  double p90 = 0;
};

Spread SpreadOf(const Samples& samples);

inline double Milliseconds(std::chrono::nanoseconds duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

// In milliseconds.
struct Timings {
  // Times one call from a fresh state.
  Status AddRun(Context& context, std::span<const TensorView> inputs, bool each_step);

  Samples calls;
  std::vector<Samples> steps;
};

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_PROFILE_TIMINGS_H_
