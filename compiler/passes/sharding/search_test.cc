#include "compiler/passes/sharding/search.h"

#include <gtest/gtest.h>

#include "compiler/passes/passes.h"
#include "compiler/passes/sharding/propagation.h"
#include "compiler/passes/sharding/test_graph.h"

namespace ingot::sharding {
namespace {

using mlir::Value;

// Two layers on two ranks, with a hidden layer four times as wide as the input.
class SearchTest : public testing::Test, protected TestGraph {
 protected:
  Plan Searched(int64_t batch, int64_t width, std::optional<double> budget = {}) {
    x_ = Input({batch, width});
    up_ = Parameter({width, 4 * width});
    down_ = Parameter({4 * width, width});
    const auto function = Return(graph.Dot(graph.Map(Fn::kTanh, {graph.Dot(x_, up_)}), down_));
    const Workload workload{DefaultTarget().costs};
    cost_ = Search(function, workload, budget, strategy_);
    Plan plan(function, strategy_.mesh);
    Propagate(plan, strategy_);
    return plan;
  }

  static constexpr double kWeightBytes = 2 * 1024 * 4096 * 4;  // At a width of 1024.
  Strategy strategy_{Mesh({{"ranks", 2}})};
  Value x_;
  Value up_;
  Value down_;
  Cost cost_;
};

TEST_F(SearchTest, ALargeBatchIsSplitAndNothingTravels) {
  const Plan plan = Searched(4096, 64);
  EXPECT_EQ(TextOf(plan, x_), "[4096/ranks, 64]");
  EXPECT_EQ(TextOf(plan, up_), "[64, 256]");
  EXPECT_EQ(CountReshardings(plan), 0);
}

TEST_F(SearchTest, OneSampleSplitsTheHiddenUnitsOfBothLayers) {
  const Plan plan = Searched(1, 1024);
  EXPECT_EQ(TextOf(plan, up_), "[1024, 4096/ranks]");
  EXPECT_EQ(TextOf(plan, down_), "[4096/ranks, 1024]");
  EXPECT_EQ(CountReshardings(plan), 0);
}

TEST_F(SearchTest, ATinyModelIsNotWorthACollective) {
  const Plan plan = Searched(1, 8);
  EXPECT_EQ(TextOf(plan, up_), "[8, 32]");
  EXPECT_EQ(TextOf(plan, down_), "[32, 8]");
}

TEST_F(SearchTest, WithoutABudgetAMiddlingBatchKeepsWholeWeights) {
  const Plan plan = Searched(256, 1024);
  EXPECT_EQ(TextOf(plan, up_), "[1024, 4096]");
  EXPECT_GT(cost_.bytes, kWeightBytes);
}

TEST_F(SearchTest, ABudgetSplitsThem) {
  const Plan plan = Searched(256, 1024, 0.75 * kWeightBytes);
  EXPECT_EQ(TextOf(plan, up_), "[1024, 4096/ranks]");
  EXPECT_LE(cost_.bytes, 0.75 * kWeightBytes);
}

TEST_F(SearchTest, ABudgetThatNothingMeetsGivesTheSmallestPlan) {
  Searched(256, 1024, 1);
  EXPECT_GE(cost_.bytes, kWeightBytes / 2);
  EXPECT_LT(cost_.bytes, 0.75 * kWeightBytes);
}

}  // namespace
}  // namespace ingot::sharding
