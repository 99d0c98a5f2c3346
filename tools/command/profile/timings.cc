#include "tools/command/profile/timings.h"

#include <algorithm>
#include <cmath>

namespace ingot {

double Quantile(Samples samples, double fraction) {
  std::ranges::sort(samples);
  const double rank = fraction * static_cast<double>(samples.size() - 1);
  const auto below = static_cast<size_t>(rank);
  const size_t above = std::min(below + 1, samples.size() - 1);
  return std::lerp(samples[below], samples[above], rank - std::floor(rank));
}

Spread SpreadOf(const Samples& samples) {
  return {Quantile(samples, 0.5), Quantile(samples, 0.1), Quantile(samples, 0.9)};
}

Status Timings::AddRun(Context& context, std::span<const TensorView> inputs, bool each_step) {
  using Clock = std::chrono::steady_clock;
  if (each_step) steps.resize(context.entry_point().steps.size());
  std::vector<std::chrono::nanoseconds> step_times(steps.size());
  const auto grows = [](const manifest::State& state) { return state.shape != state.next_shape; };
  const auto& states = context.entry_point().states;
  const bool carries = !states.empty() && std::ranges::none_of(states, grows);
  Clock::time_point start = Clock::now();
  // A carried state may count positions, and run out of them.
  if (!carries || !context.Run(inputs, step_times).ok()) {
    context.ResetState();
    start = Clock::now();
    INGOT_RETURN_IF_ERROR(context.Run(inputs, step_times).status());
  }
  calls.push_back(Milliseconds(Clock::now() - start));
  for (size_t step = 0; step < steps.size(); ++step) {
    steps[step].push_back(Milliseconds(step_times[step]));
  }
  return {};
}

}  // namespace ingot
