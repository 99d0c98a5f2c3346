// The steps that the host carries out, and the state that they keep.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "runtime/context.h"
#include "runtime/test_bundle.h"

namespace ingot {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class HostStepsTest : public ::testing::Test {
 protected:
  void Load(const manifest::Program& program) {
    context_ = *Context::Create(*Model::Load(WriteTestBundle({program})), 2);
  }

  // Runs on `n` rows whose elements are all `x`, and returns the error's message.
  std::string Run(int64_t n, float x, const std::vector<int64_t>& rows) {
    const std::vector<float> data(4 * n, x);
    const std::vector<int64_t> x_shape = {n, 4};
    const std::vector<int64_t> rows_shape = {std::ssize(rows)};
    const std::vector<TensorView> inputs = {
        {"x", ElementType::kF32, x_shape, std::as_bytes(std::span(data))},
        {"rows", ElementType::kI64, rows_shape, std::as_bytes(std::span(rows))}};
    const auto outputs = context_->Run(inputs, step_times_);
    if (outputs.ok()) outputs_ = *outputs;
    return outputs.status().message();
  }

  std::vector<float> Values(size_t output) const {
    const Bytes bytes = outputs_[output].data;
    const auto* values = reinterpret_cast<const float*>(bytes.data());
    return {values, values + bytes.size() / sizeof(float)};
  }

  std::unique_ptr<Context> context_;
  std::vector<std::chrono::nanoseconds> step_times_;
  std::span<const TensorView> outputs_;
};

TEST_F(HostStepsTest, TheArenaGrowsInTheMiddleOfACallAndKeepsItsContents) {
  Load(ReadingProgram());
  std::vector<int64_t> rows(20'000, 0);
  rows[0] = 19'999;
  ASSERT_EQ(Run(20'000, 1, rows), "");
  EXPECT_THAT(outputs_[0].shape, ElementsAre(19'999, 4));
  EXPECT_EQ(Values(0).front(), 3);
  EXPECT_EQ(Values(0).back(), 6);
  EXPECT_EQ(context_->arena_bytes(), 39'999 * 16);
}

TEST_F(HostStepsTest, ALoopRunsAsOftenAsItsInputSays) {
  Load(LoopProgram());
  ASSERT_EQ(Run(1, 0, {2}), "");
  EXPECT_THAT(Values(0), ElementsAre(3, 6, 9, 12));
  EXPECT_THAT(Values(1), ElementsAre(1, 2, 3, 4, 3, 6, 9, 12));
  ASSERT_EQ(Run(1, 7, {0}), "");
  EXPECT_THAT(Values(0), ElementsAre(7, 7, 7, 7));
  EXPECT_THAT(outputs_[1].shape, ElementsAre(0, 1, 4));
}

TEST_F(HostStepsTest, AVariableKeepsItsContentsAsItGrows) {
  Load(LoopProgram());
  ASSERT_EQ(Run(40, 0, {5000}), "");
  const std::vector<float> all = Values(1);
  ASSERT_EQ(all.size(), 5000 * 160);
  float expected = 0;
  for (size_t iteration = 0; iteration < 5000; ++iteration) {
    expected = std::fmod(expected, 1e9F) * 2 + 4;
    ASSERT_EQ(all[160 * iteration + 159], expected) << iteration;
  }
}

TEST_F(HostStepsTest, ACopyMayReadTheVariableThatItGrows) {
  manifest::Program program = LoopProgram();
  manifest::EntryPoint& entry = program.entry_points[0];
  entry.buffers[entry.outputs[1].buffer].source = 0;
  entry.buffers.back().source = 0;
  Load(program);
  ASSERT_EQ(Run(5000, 0, {2}), "");
  EXPECT_EQ(Values(1).back(), 12);
}

TEST_F(HostStepsTest, ASizeThatNoStepUsesMayBeNonsense) {
  manifest::Program program = LoopProgram();
  const auto left = program.entry_points[0].steps[3].condition;
  auto huge = Define(program, manifest::Expression::Kind::kAdd, left, TestExpression::kCycles);
  for (int i = 0; i < 2; ++i) huge = Define(program, manifest::Expression::Kind::kMul, huge, huge);
  manifest::EntryPoint& entry = program.entry_points[0];
  entry.buffers[entry.steps[4].buffers.back()].bytes = entry.arena_bytes = huge;
  Load(program);
  EXPECT_EQ(Run(1, 0, {0}), "");
  EXPECT_THAT(Run(1, 0, {1}), HasSubstr("out of memory"));
}

TEST_F(HostStepsTest, RefusesAValueOutOfBoundsAndAFailedCheck) {
  Load(LoopProgram());
  EXPECT_EQ(Run(1, 0, {5001}), "node 'first': left is 5001, outside its bounds 0..5000");
  EXPECT_EQ(Run(1, 0, {13}), "thirteen is unlucky");
  EXPECT_THAT(Run(1, 0, {}), HasSubstr("a buffer of 0 bytes"));
  EXPECT_EQ(Run(1, 0, {1}), "");
}

TEST_F(HostStepsTest, TimesCoverOnlyTheStepsThatRan) {
  Load(LoopProgram());
  step_times_.resize(9);
  ASSERT_EQ(Run(1, 0, {1000}), "");
  EXPECT_GT(step_times_[4], std::chrono::microseconds(1));
  ASSERT_EQ(Run(1, 0, {0}), "");
  EXPECT_EQ(step_times_[4].count(), 0);
}

TEST_F(HostStepsTest, StateLastsUntilItIsReset) {
  Load(StateProgram());
  ASSERT_EQ(Run(1, 10, {}), "");
  EXPECT_THAT(Values(0), IsEmpty());
  ASSERT_EQ(Run(9000, 20, {0, 9000}), "");
  EXPECT_THAT(Values(0), ElementsAre(21, 22, 23, 24, 41, 42, 43, 44));
  EXPECT_THAT(Values(1), ElementsAre(3, 6, 9, 12));
  context_->ResetState();
  ASSERT_EQ(Run(1, 30, {0}), "");
  EXPECT_THAT(Values(0), ElementsAre(61, 62, 63, 64));
  EXPECT_THAT(Values(1), ElementsAre(1, 2, 3, 4));
}

TEST_F(HostStepsTest, AFailedCallLeavesTheStateAsItWas) {
  Load(StateProgram());
  ASSERT_EQ(Run(1, 10, {}), "");
  EXPECT_THAT(Run(5, 20, {6}), HasSubstr("index 6 is out of range"));
  ASSERT_EQ(Run(1, 30, {1}), "");
  EXPECT_THAT(Values(0), ElementsAre(61, 62, 63, 64));
  EXPECT_THAT(Values(1), ElementsAre(3, 6, 9, 12));
}

TEST_F(HostStepsTest, RefusesAStateThatHasOutgrownItsBounds) {
  Load(StateProgram());
  ASSERT_EQ(Run(10'001, 0, {}), "");
  EXPECT_THAT(Run(1, 0, {}), HasSubstr("state 'cache': expected f32[past,4], given f32[10001,4]"));
}

}  // namespace
}  // namespace ingot
