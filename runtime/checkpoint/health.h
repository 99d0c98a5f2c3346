// Tells from the losses of a run whether its weights are still of use, long before they overflow.

#ifndef INGOT_RUNTIME_CHECKPOINT_HEALTH_H_
#define INGOT_RUNTIME_CHECKPOINT_HEALTH_H_

#include <cstdint>
#include <optional>
#include <vector>

namespace ingot::checkpoint {

struct Health {
  static constexpr int64_t kStepsToDiverge = 3;

  std::vector<double> first_losses;  // The magnitudes of the run's first few.
  // While the loss is high: the last step that left weights whose loss was not.
  std::optional<int64_t> last_healthy_step;
  int64_t exploded_steps = 0;  // In a row, up to the present.

  void Record(int64_t step, double loss);

  // What the weights gave before training, against which later losses count as high or exploded.
  double StartingLoss() const;
  bool IsExploded(double loss) const;
  bool has_diverged() const { return exploded_steps >= kStepsToDiverge; }

  bool operator==(const Health&) const = default;
};

}  // namespace ingot::checkpoint

#endif  // INGOT_RUNTIME_CHECKPOINT_HEALTH_H_
