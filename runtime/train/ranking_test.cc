#include "runtime/train/ranking.h"

#include <gtest/gtest.h>

#include <vector>

namespace ingot::train {
namespace {

// The scores rise evenly, and the second and the last quarter are positive.
TEST(RankingTest, MoreScoresThanItKeepsApartStillGiveTheirArea) {
  constexpr int kQuarter = 400'000;
  Ranking all;
  for (int quarter = 0; quarter < 4; ++quarter) {
    std::vector<float> scores(kQuarter);
    for (int i = 0; i < kQuarter; ++i) scores[i] = static_cast<float>((quarter - 2) * kQuarter + i);
    Ranking part;
    part.Add(scores, std::vector<uint8_t>(kQuarter, quarter % 2));
    all += part;
  }
  EXPECT_NEAR(all.Auc().value_or(0), 0.75, 1e-6);
}

}  // namespace
}  // namespace ingot::train
