// The steps that the host carries out, and the state that they keep, on each kind of device.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "runtime/context.h"
#include "runtime/cuda/testing/test_gpu.h"
#include "runtime/testing/test_bundle.h"
#include "runtime/testing/test_caller.h"

namespace ingot {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// The parameter says whether to run on the mocks of a GPU.
class HostStepsTest : public ::testing::TestWithParam<bool>, public TestCaller {
 protected:
  void Load(const manifest::Program& program) {
    UseMocks();
    context =
        *Context::Create(*Model::Load(WriteGpuBundle({GetParam() ? OnGpu(program) : program})), 2);
  }
};

INSTANTIATE_TEST_SUITE_P(, HostStepsTest, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "Gpu" : "Cpu"; });

TEST_P(HostStepsTest, TheArenaGrowsInTheMiddleOfACallAndKeepsItsContents) {
  Load(ReadingProgram());
  std::vector<int64_t> rows(20'000, 0);
  rows[0] = 19'999;
  ASSERT_EQ(Call(20'000, 1, rows), "");
  EXPECT_THAT(outputs[0].shape, ElementsAre(19'999, 4));
  EXPECT_EQ(Values(0).front(), 3);
  EXPECT_EQ(Values(0).back(), 6);
  EXPECT_EQ(context->arena_bytes(), 39'999 * 16);
}

TEST_P(HostStepsTest, ALoopRunsAsOftenAsItsInputSays) {
  Load(LoopProgram());
  ASSERT_EQ(Call(1, 0, {2}), "");
  EXPECT_THAT(Values(0), ElementsAre(3, 6, 9, 12));
  EXPECT_THAT(Values(1), ElementsAre(1, 2, 3, 4, 3, 6, 9, 12));
  ASSERT_EQ(Call(1, 7, {0}), "");
  EXPECT_THAT(Values(0), ElementsAre(7, 7, 7, 7));
  EXPECT_THAT(outputs[1].shape, ElementsAre(0, 1, 4));
}

TEST_P(HostStepsTest, AVariableKeepsItsContentsAsItGrows) {
  Load(LoopProgram());
  ASSERT_EQ(Call(40, 0, {5000}), "");
  const std::vector<float> all = Values(1);
  ASSERT_EQ(all.size(), 5000 * 160);
  float expected = 0;
  for (size_t iteration = 0; iteration < 5000; ++iteration) {
    expected = std::fmod(expected, 1e9F) * 2 + 4;
    ASSERT_EQ(all[160 * iteration + 159], expected) << iteration;
  }
}

TEST_P(HostStepsTest, ACopyMayReadTheVariableThatItGrows) {
  manifest::Program program = LoopProgram();
  manifest::EntryPoint& entry = program.entry_points[0];
  entry.buffers[entry.outputs[1].buffer].source = 0;
  entry.buffers.back().source = 0;
  Load(program);
  ASSERT_EQ(Call(5000, 0, {2}), "");
  EXPECT_EQ(Values(1).back(), 12);
}

TEST_P(HostStepsTest, TheEndsOfACopyMayOverlap) {
  manifest::Program program = LoopProgram();
  const manifest::ExpressionId five_rows = Constant(program, 80);
  manifest::EntryPoint& entry = program.entry_points[0];
  entry.buffers.back() = {manifest::Buffer::Kind::kVariable, 0, TestExpression::kSixteen,
                          five_rows};
  entry.outputs.pop_back();
  Load(program);
  ASSERT_EQ(Call(5, 0, {1}), "");
  EXPECT_EQ(Values(0).back(), 4);
}

TEST_P(HostStepsTest, ASizeThatNoStepUsesMayBeNonsense) {
  manifest::Program program = LoopProgram();
  const auto left = program.entry_points[0].steps[3].As<manifest::JumpStep>()->condition;
  auto huge = Define(program, manifest::Expression::Kind::kAdd, left, TestExpression::kCycles);
  for (int i = 0; i < 2; ++i) huge = Define(program, manifest::Expression::Kind::kMul, huge, huge);
  manifest::EntryPoint& entry = program.entry_points[0];
  entry.buffers[ResultsOf(entry.steps[4]).front()].bytes = entry.arena_bytes = huge;
  Load(program);
  EXPECT_EQ(Call(1, 0, {0}), "");
  EXPECT_THAT(Call(1, 0, {1}), HasSubstr("out of memory"));
}

TEST_P(HostStepsTest, RefusesAValueOutOfBoundsAndAFailedCheck) {
  Load(LoopProgram());
  EXPECT_EQ(Call(1, 0, {5001}), "node 'first': left is 5001, outside its bounds 0..5000");
  EXPECT_EQ(Call(1, 0, {13}), "thirteen is unlucky; the call is at n = 1, k = 1");
  EXPECT_THAT(Call(1, 0, {}), HasSubstr("a buffer of 0 bytes"));
  EXPECT_EQ(Call(1, 0, {1}), "");
}

TEST_P(HostStepsTest, TimesCoverOnlyTheStepsThatRan) {
  Load(LoopProgram());
  step_times.resize(9);
  ASSERT_EQ(Call(1, 0, {1000}), "");
  EXPECT_GT(step_times[4], std::chrono::microseconds(1));
  ASSERT_EQ(Call(1, 0, {0}), "");
  EXPECT_EQ(step_times[4].count(), 0);
}

TEST_P(HostStepsTest, StateLastsUntilItIsReset) {
  Load(StateProgram());
  ASSERT_EQ(Call(1, 10, {}), "");
  EXPECT_THAT(Values(0), IsEmpty());
  ASSERT_EQ(Call(9000, 20, {0, 9000}), "");
  EXPECT_THAT(Values(0), ElementsAre(21, 22, 23, 24, 41, 42, 43, 44));
  EXPECT_THAT(Values(1), ElementsAre(3, 6, 9, 12));
  context->ResetState();
  ASSERT_EQ(Call(1, 30, {0}), "");
  EXPECT_THAT(Values(0), ElementsAre(61, 62, 63, 64));
  EXPECT_THAT(Values(1), ElementsAre(1, 2, 3, 4));
}

TEST_P(HostStepsTest, AFailedCallLeavesTheStateAsItWas) {
  Load(StateProgram());
  ASSERT_EQ(Call(1, 10, {}), "");
  EXPECT_THAT(Call(5, 20, {6}), HasSubstr("index 6 is out of range"));
  ASSERT_EQ(Call(1, 30, {1}), "");
  EXPECT_THAT(Values(0), ElementsAre(61, 62, 63, 64));
  EXPECT_THAT(Values(1), ElementsAre(3, 6, 9, 12));
}

TEST_P(HostStepsTest, RefusesAStateThatHasOutgrownItsBounds) {
  Load(StateProgram());
  ASSERT_EQ(Call(10'001, 0, {}), "");
  EXPECT_THAT(Call(1, 0, {}), HasSubstr("state 'cache': expected f32[past,4], given f32[10001,4]"));
}

}  // namespace
}  // namespace ingot
