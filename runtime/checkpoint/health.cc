#include "runtime/checkpoint/health.h"

#include <algorithm>
#include <cmath>

namespace ingot::checkpoint {
namespace {

// Noise may pass this mark. That costs no more than one more checkpoint on the disk.
constexpr double kHighFactor = 4;
// No noise passes this one, though an outlier in the data may for a step or two.
constexpr double kExplodedFactor = 1e8;

constexpr size_t kFirstLosses = 32;

// Of an even number of values, the greater of the middle two.
double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

void Health::Record(int64_t step, double loss) {
  if (loss == 0) return;  // Nothing has counted.
  if (first_losses.size() < kFirstLosses) first_losses.push_back(std::abs(loss));
  exploded_steps = IsExploded(loss) ? exploded_steps + 1 : 0;
  if (loss <= kHighFactor * StartingLoss()) {
    last_healthy_step.reset();
  } else if (!last_healthy_step) {
    // A step's loss comes from the weights that the step before it has left.
    last_healthy_step = std::max<int64_t>(step - 2, 0);
  }
}

// The first batch may be an easy one, so the batches after it count too. But if the loss climbs
// from the start, they show the damage and not the data.
double Health::StartingLoss() const {
  if (first_losses.empty()) return 0;
  const double first = first_losses.front();
  if (first_losses.size() == 1) return first;
  const auto middle = first_losses.begin() + std::ssize(first_losses) / 2;
  const double earlier = Median({first_losses.begin(), middle});
  const double later = Median({middle, first_losses.end()});
  return later > kHighFactor * earlier ? first : std::max(first, earlier);
}

bool Health::IsExploded(double loss) const {
  return !std::isfinite(loss) || loss > kExplodedFactor * std::max(StartingLoss(), 1.0);
}

}  // namespace ingot::checkpoint
