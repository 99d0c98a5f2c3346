#include "runtime/checkpoint/health.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

namespace ingot::checkpoint {
namespace {

Health After(int64_t steps, const std::function<double(int64_t step)>& loss) {
  Health health;
  for (int64_t step = 1; step <= steps; ++step) health.Record(step, loss(step));
  return health;
}

TEST(HealthTest, AnEasyFirstBatchIsNotTheMeasure) {
  for (int64_t steps = 4; steps < 50; ++steps) {
    const Health health = After(steps, [](int64_t step) { return step == 1 ? 1e-4 : 1e9; });
    EXPECT_FALSE(health.has_diverged()) << steps;
    EXPECT_EQ(health.last_healthy_step, std::nullopt) << steps;
  }
}

TEST(HealthTest, NeitherIsAnOutlierAmongTheFirstBatches) {
  EXPECT_EQ(After(40, [](int64_t step) { return step == 3 ? 1e9 : 2; }).StartingLoss(), 2);
}

TEST(HealthTest, ALossThatClimbsFromTheStartDiverges) {
  const Health health = After(40, [](int64_t step) { return std::pow(10, step); });
  EXPECT_TRUE(health.has_diverged());
  EXPECT_EQ(health.last_healthy_step, 0);
}

TEST(HealthTest, ALaterJumpIsNeverTakenForTheDataItself) {
  const Health health = After(500, [](int64_t step) { return step < 100 ? 1 : 1e12; });
  EXPECT_TRUE(health.has_diverged());
  EXPECT_EQ(health.last_healthy_step, 98);
}

}  // namespace
}  // namespace ingot::checkpoint
