// Tells from the losses of a run whether its weights are still of use, long before they overflow.

#ifndef INGOT_RUNTIME_CHECKPOINT_HEALTH_H_
#define INGOT_RUNTIME_CHECKPOINT_HEALTH_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

namespace ingot::checkpoint {

// The measure is the run's first loss, since that is what weights give before any training.
struct Health {
  // Noise may pass this mark. That costs no more than one more checkpoint on the disk.
  static constexpr double kHighFactor = 4;
  // No noise passes this one, though an outlier in the data may for a step or two.
  static constexpr double kExplodedFactor = 1e8;
  static constexpr int64_t kStepsToDiverge = 3;

  double first_loss = 0;  // Its magnitude.
  // While the loss is high: the last step that left weights whose loss was not.
  std::optional<int64_t> last_healthy_step;
  int64_t exploded_steps = 0;  // In a row, up to the present.

  void Record(int64_t step, double loss) {
    if (loss == 0) return;  // Nothing has counted.
    if (first_loss == 0) first_loss = std::abs(loss);
    exploded_steps = IsExploded(loss) ? exploded_steps + 1 : 0;
    if (loss <= kHighFactor * first_loss) {
      last_healthy_step.reset();
    } else if (!last_healthy_step) {
      // A step's loss comes from the weights that the step before it has left.
      last_healthy_step = std::max<int64_t>(step - 2, 0);
    }
  }

  bool IsExploded(double loss) const {
    return !std::isfinite(loss) || loss > kExplodedFactor * std::max(first_loss, 1.0);
  }
  bool has_diverged() const { return exploded_steps >= kStepsToDiverge; }

  bool operator==(const Health&) const = default;
};

}  // namespace ingot::checkpoint

#endif  // INGOT_RUNTIME_CHECKPOINT_HEALTH_H_
