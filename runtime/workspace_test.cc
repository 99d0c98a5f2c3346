// Entry points that share parameters, on each kind of device.

#include "runtime/workspace.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "runtime/context.h"
#include "runtime/cuda/testing/test_gpu.h"
#include "runtime/testing/test_bundle.h"
#include "runtime/testing/test_caller.h"

namespace ingot {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Role = manifest::Parameter::Role;
using E = TestExpression;

enum : uint8_t { kBias, kCopy, kHuge };

// The parameter says whether to run on the mocks of a GPU.
class WorkspaceTest : public ::testing::TestWithParam<bool> {
 protected:
  // The bias of TestProgram is a parameter. `step` adds 2*x to it in place, and then copies it.
  void Load(int64_t bias_size = 4) {
    UseMocks();
    manifest::Program program = GetParam() ? OnGpu(TestProgram()) : TestProgram();
    manifest::EntryPoint& predict = program.entry_points[0];
    const manifest::BufferId bias = predict.steps[0].As<manifest::KernelStep>()->buffers[1];
    const manifest::SectionId initial = predict.buffers[bias].source;
    predict.buffers[bias] = {manifest::Buffer::Kind::kParameter, kBias, E::kZero, E::kSixteen};

    manifest::EntryPoint step = predict;
    step.name = "step";
    const manifest::BufferId copy = step.buffers.size();
    step.buffers.push_back({manifest::Buffer::Kind::kParameter, kCopy, E::kZero, E::kSixteen});
    step.steps[0].As<manifest::KernelStep>()->buffers.back() =
        step.steps[1].As<manifest::KernelStep>()->buffers.front() = bias;
    step.steps.push_back({manifest::CopyStep{bias, copy}});
    program.entry_points.push_back(step);

    const manifest::Training training{
        .parameters = {{"bias", Role::kWeight, ElementType::kF32, {bias_size}, initial},
                       {"copy", Role::kOptimizer, ElementType::kF32, {4}},
                       {"huge", Role::kGradient, ElementType::kF32, {int64_t{1} << 50}}}};
    model_ = *Model::Load(WriteGpuBundle({program}, training));
    workspace_ = *Workspace::Create(model_, 2);
  }

  TestCaller Caller(std::string_view entry) const { return {*Context::Create(workspace_, entry)}; }

  std::array<float, 4> Value(size_t parameter) const {
    std::array<float, 4> value{-1, -1, -1, -1};
    EXPECT_EQ(workspace_->parameters()
                  .Read(parameter, std::as_writable_bytes(std::span(value)))
                  .message(),
              "");
    return value;
  }

  std::shared_ptr<const Model> model_;
  std::shared_ptr<Workspace> workspace_;
};

INSTANTIATE_TEST_SUITE_P(, WorkspaceTest, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "Gpu" : "Cpu"; });

TEST_P(WorkspaceTest, OneEntryPointSeesWhatAnotherWrote) {
  Load();
  TestCaller predict = Caller("predict");
  TestCaller step = Caller("step");
  EXPECT_THAT(Value(kCopy), ElementsAre(0, 0, 0, 0));
  // Often enough for a GPU to replay a graph of each.
  for (int steps = 0; steps < 4; ++steps) {
    ASSERT_EQ(predict.Call(1, 0, {0}), "");
    EXPECT_THAT(predict.Values(0), ElementsAre(1 + steps, 2 + steps, 3 + steps, 4 + steps));
    ASSERT_EQ(step.Call(1, 0.5, {0}), "");
  }
  EXPECT_THAT(Value(kCopy), ElementsAre(5, 6, 7, 8));

  TestCaller apart{*Context::Create(model_)};
  ASSERT_EQ(apart.Call(1, 0, {0}), "");
  EXPECT_THAT(apart.Values(0), ElementsAre(1, 2, 3, 4));
}

TEST_P(WorkspaceTest, TheHostWritesAParameter) {
  Load();
  const std::array<float, 4> value = {9, 8, 7, 6};
  ASSERT_TRUE(workspace_->parameters().Write(kBias, std::as_bytes(std::span(value))).ok());
  TestCaller predict = Caller("predict");
  ASSERT_EQ(predict.Call(1, 0, {0}), "");
  EXPECT_THAT(predict.Values(0), ElementsAre(9, 8, 7, 6));
}

TEST_P(WorkspaceTest, AFaultInOneEntryPointDoesNotReachAnother) {
  Load();
  EXPECT_THAT(Caller("step").Call(1, 0, {3}), HasSubstr("index 3 is out of range"));
  EXPECT_EQ(Caller("predict").Call(1, 0, {0}), "");
}

TEST_P(WorkspaceTest, ParametersTakeNoMemoryUntilTheyAreUsed) {
  Load();
  EXPECT_EQ(Caller("step").Call(1, 0, {0}), "");
  EXPECT_THAT(workspace_->parameters().Place(kHuge).status().message(), HasSubstr("out of memory"));
}

TEST_P(WorkspaceTest, RefusesAnUnknownEntryPointAndAnInitialValueOfTheWrongSize) {
  Load(/*bias_size=*/5);
  EXPECT_THAT(Context::Create(workspace_, "apply").status().message(),
              HasSubstr("it has predict, step"));
  EXPECT_THAT(Context::Create(workspace_, "step").status().message(),
              HasSubstr("'bias': f32[5] needs 20 bytes"));
}

}  // namespace
}  // namespace ingot
