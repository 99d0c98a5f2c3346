#include "compiler/passes/sharding/propagation.h"

#include <gtest/gtest.h>

#include "compiler/passes/sharding/test_graph.h"

namespace ingot::sharding {
namespace {

using mlir::Value;

class PropagationTest : public testing::Test, protected TestGraph {
 protected:
  void Split(const std::string& input, Value tensor, int64_t axis, std::string_view by) {
    ASSERT_TRUE(
        ParseAxis(by, axis, ShapeOf(tensor)[axis], strategy_.mesh, 1, strategy_.inputs[input])
            .ok());
  }

  Plan Propagated(mlir::ValueRange results) {
    Plan plan(Return(results), strategy_.mesh);
    Propagate(plan, strategy_);
    return plan;
  }

  Strategy strategy_{Mesh({{"data", 2}, {"model", 2}})};
};

TEST_F(PropagationTest, TheBatchIsSplitAndTheWeightsAreNot) {
  const Value x = Input({8, 6});
  const Value w = Parameter({6, 4});
  const Value y = graph.Map(Fn::kTanh, {graph.Dot(x, w)});
  strategy_.batch_sub_axes = 1;
  const Plan plan = Propagated(y);
  EXPECT_EQ(TextOf(plan, y), "[8/data, 4]");
  EXPECT_EQ(TextOf(plan, w), "[6, 4]");
  EXPECT_EQ(CountReshardings(plan), 0);
}

TEST_F(PropagationTest, OneSplitWeightGivesTensorParallelismForBothLayers) {
  const Value x = Input({8, 6});
  const Value up = Input({6, 12});
  const Value down = Input({12, 6});
  const Value hidden = graph.Map(Fn::kTanh, {graph.Dot(x, up)});
  const Value y = graph.Dot(hidden, down);
  Split("input1", up, 1, "model");
  strategy_.batch_sub_axes = 1;
  const Plan plan = Propagated(y);
  EXPECT_EQ(TextOf(plan, hidden), "[8/data, 12/model]");
  EXPECT_EQ(TextOf(plan, down), "[12/model, 6]");
  EXPECT_EQ(plan.Find(y)->division.SubAxesWith(Division::Role::kSummed), 2U);
  EXPECT_EQ(CountReshardings(plan), 0);
}

TEST_F(PropagationTest, ASplitGoesBackToTheInputs) {
  const Value a = Input({8, 6});
  const Value b = Input({6, 8});
  const Value y = graph.Map(Fn::kAdd, {a, graph.Transpose(graph.Map(Fn::kExp, {b}), {1, 0})});
  Split("input0", a, 1, "model");
  const Plan plan = Propagated(y);
  EXPECT_EQ(TextOf(plan, b), "[6/model, 8]");
  EXPECT_EQ(CountReshardings(plan), 0);
}

TEST_F(PropagationTest, HeadsStaySplitThroughAReshapeAndBack) {
  const Value x = Input({8, 12});
  const Value heads = graph.Map(Fn::kExp, {graph.Reshape(x, {8, 4, 3})});
  const Value merged = graph.Reshape(graph.Transpose(heads, {1, 0, 2}), {32, 3});
  Split("input0", x, 1, "model");
  const Plan plan = Propagated(merged);
  EXPECT_EQ(TextOf(plan, heads), "[8, 4/model, 3]");
  EXPECT_EQ(TextOf(plan, merged), "[32/model, 3]");
  EXPECT_EQ(CountReshardings(plan), 0);
}

TEST_F(PropagationTest, WhereTwoSplitsMeetOnlyOneTensorTravels) {
  const Value a = Input({8, 8});
  const Value b = Input({8, 8});
  const Value sum = graph.Map(Fn::kAdd, {graph.Map(Fn::kExp, {a}), graph.Map(Fn::kTanh, {b})});
  Split("input0", a, 0, "model");
  Split("input1", b, 1, "model");
  EXPECT_EQ(CountReshardings(Propagated(graph.Map(Fn::kNeg, {sum}))), 1);
}

TEST_F(PropagationTest, AMatmulSidesWithItsLargerOperand) {
  const Value x = Input({4, 64});
  const Value w = Input({64, 256});
  const Value y = graph.Dot(x, w);
  Split("input0", x, 0, "model");
  Split("input1", w, 1, "model");
  EXPECT_EQ(TextOf(Propagated(y), y), "[4, 256/model]");
}

TEST_F(PropagationTest, ABroadcastCarriesNoSplitBetweenItsReaders) {
  const Value a = Input({8, 6});
  const Value b = Input({8, 6});
  const Value rate = graph.Broadcast(graph.Reshape(Input({}), {1, 1}), {8, 6});
  const Value first = graph.Map(Fn::kMul, {a, rate});
  const Value second = graph.Map(Fn::kMul, {b, rate});
  Split("input0", a, 0, "model");
  const Plan plan = Propagated({first, second});
  EXPECT_EQ(TextOf(plan, first), "[8/model, 6]");
  EXPECT_EQ(TextOf(plan, second), "[8, 6]");
}

}  // namespace
}  // namespace ingot::sharding
