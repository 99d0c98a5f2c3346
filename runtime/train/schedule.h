// How the learning rate changes from step to step.

#ifndef INGOT_RUNTIME_TRAIN_SCHEDULE_H_
#define INGOT_RUNTIME_TRAIN_SCHEDULE_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

namespace ingot::train {

// A linear warm-up, and then a decay that counts its steps from the end of that.
struct Schedule {
  enum class Decay : uint8_t { kConstant, kStep, kCosine, kLinear };
  static constexpr std::array<std::string_view, 4> kDecayNames = {"constant", "step", "cosine",
                                                                  "linear"};

  // `step` goes from 1 to `steps`.
  double Rate(double peak, int64_t step, int64_t steps) const {
    if (step <= warmup) return peak * (static_cast<double>(step) / static_cast<double>(warmup));
    const int64_t done = step - 1 - warmup;
    const double fraction = static_cast<double>(done) / static_cast<double>(steps - warmup);
    switch (decay) {
      case Decay::kStep:
        return std::max(peak * std::pow(decay_factor, done / decay_every), min_rate);
      case Decay::kCosine:
        return std::lerp(min_rate, peak, (1 + std::cos(std::numbers::pi * fraction)) / 2);
      case Decay::kLinear:
        return std::lerp(peak, min_rate, fraction);
      default:
        return peak;
    }
  }

  int64_t warmup = 0;
  Decay decay = Decay::kConstant;
  int64_t decay_every = 1;
  double decay_factor = 0.1;
  double min_rate = 0;
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_SCHEDULE_H_
