// The module on the driver's mock: choosing a GPU, graphs, faults and deadlines.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <thread>

#include "runtime/context.h"
#include "runtime/cuda/testing/test_gpu.h"
#include "runtime/testing/test_bundle.h"
#include "runtime/testing/test_caller.h"

namespace ingot {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum DeviceChoice::Kind;

class CudaDeviceTest : public ::testing::Test, public TestCaller {
 protected:
  CudaDeviceTest() { UseMocks(); }

  // Returns the error's message.
  std::string Load(const std::vector<manifest::Program>& programs = {OnGpu(TestProgram())},
                   DeviceChoice choice = {}) {
    context.reset();
    const auto model = Model::Load(WriteGpuBundle(programs), choice);
    code = model.status().code();
    if (model.ok()) context = *Context::Create(*model);
    return model.status().message();
  }

  void ExpectRightAnswer(int64_t n, float x) {
    ASSERT_EQ(Call(n, x, {n - 1}), "");
    EXPECT_THAT(Values(0), ElementsAre(2 * x + 1, 2 * x + 2, 2 * x + 3, 2 * x + 4));
  }

  const LoadedProgram& loaded() const { return context->model().loaded(); }
};

TEST_F(CudaDeviceTest, TakesTheLatestArchitectureThatTheGpuRuns) {
  setenv("INGOT_MOCK_GPUS", "90 89 86 120", 1);
  const std::vector programs = {OnGpu(TestProgram(), 80), OnGpu(TestProgram(), 90),
                                OnGpu(TestProgram(), 89)};
  for (const auto& [gpu, target] :
       {std::pair(0, "cuda:sm_90"), {1, "cuda:sm_89"}, {2, "cuda:sm_80"}}) {
    ASSERT_EQ(Load(programs, {kGpu, gpu}), "");
    EXPECT_EQ(loaded().program().target, target);
    ExpectRightAnswer(3, 1);
  }
  EXPECT_THAT(Load(programs, {kGpu, 3}),
              AllOf(HasSubstr("is sm_120"), HasSubstr("code for cuda:sm_80"),
                    HasSubstr("--target cuda:sm_120")));
  EXPECT_THAT(Load(programs, {kGpu, 4}), HasSubstr("no GPU 4: the driver shows 4 GPUs"));
  EXPECT_EQ(code, StatusCode::kBadInput);
}

TEST_F(CudaDeviceTest, SaysWhichOfCpuAndGpuItTakesAndWhy) {
  const std::vector both = {TestProgram(), OnGpu(TestProgram())};
  ASSERT_EQ(Load(both), "");
  EXPECT_THAT(loaded().notes(), ElementsAre(HasSubstr("running cuda:sm_90 on GPU 0")));
  ASSERT_EQ(Load(both, {kCpu}), "");
  EXPECT_EQ(loaded().device_name(), "CPU");

  setenv("INGOT_MOCK_GPUS", "", 1);
  ASSERT_EQ(Load(both), "");
  EXPECT_THAT(loaded().notes(),
              ElementsAre(AllOf(HasSubstr("running cpu:"), HasSubstr("CUDA_ERROR_NO_DEVICE"))));
  EXPECT_THAT(Load(both, {kGpu}), HasSubstr("CUDA_ERROR_NO_DEVICE"));
  EXPECT_THAT(Load({TestProgram()}, {kGpu}), HasSubstr("--target cuda:"));
  EXPECT_THAT(Load({OnGpu(TestProgram())}, {kCpu}), HasSubstr("--target cpu"));
}

TEST_F(CudaDeviceTest, RefusesAnOldDriver) {
  setenv("INGOT_MOCK_DRIVER", "11080", 1);
  EXPECT_THAT(Load(), AllOf(HasSubstr("only CUDA 11.8"), HasSubstr("525 or later")));
  EXPECT_EQ(code, StatusCode::kBadInput);
  setenv("INGOT_MOCK_DRIVER", "12000", 1);
  EXPECT_EQ(Load(), "");
}

TEST_F(CudaDeviceTest, NamesAKernelThatTheCubinLacks) {
  manifest::Program program = OnGpu(TestProgram());
  program.kernels[1] = "absent";
  EXPECT_THAT(Load({program}), AllOf(HasSubstr("'absent'"), HasSubstr("CUDA_ERROR_NOT_FOUND")));
}

TEST_F(CudaDeviceTest, TooLittleMemoryIsAFailureAndNeverAReasonToUseTheCpu) {
  setenv("INGOT_MOCK_MEMORY", "100", 1);
  EXPECT_THAT(Load({TestProgram(), OnGpu(TestProgram())}),
              HasSubstr("256B is needed for the weights"));
  EXPECT_EQ(code, StatusCode::kFailed);
  setenv("INGOT_MOCK_MEMORY", "3145728", 1);
  ASSERT_EQ(Load(), "");
  EXPECT_THAT(Call(1 << 17, 0, {0}),
              AllOf(HasSubstr("2M is needed for the arena"), HasSubstr("of 3M is free")));
  ExpectRightAnswer(2, 1);
}

TEST_F(CudaDeviceTest, OneGraphServesAllSizesFromTheSecondRunOn) {
  ASSERT_EQ(Load(), "");
  ExpectRightAnswer(9, 1);
  EXPECT_EQ(CountEvents("instantiate"), 0);
  const int allocations = CountEvents("allocate");
  for (const int64_t n : {8, 7, 6}) ExpectRightAnswer(n, 2);
  const int updates = CountEvents("update");
  EXPECT_GT(updates, 0);
  ExpectRightAnswer(6, 3);
  EXPECT_EQ(CountEvents("update"), updates);
  EXPECT_EQ(CountEvents("replay"), 4);
  EXPECT_EQ(CountEvents("allocate"), allocations);

  // The arena and the inputs move, and the graph follows them.
  ExpectRightAnswer(200'000, 5);
  ExpectRightAnswer(9, 6);
  EXPECT_EQ(CountEvents("instantiate"), 1);
}

TEST_F(CudaDeviceTest, LaunchesStepByStepWhereAGraphCannotBeUpdated) {
  setenv("INGOT_MOCK_FAULT", "update", 1);
  ASSERT_EQ(Load(), "");
  for (const int64_t n : {9, 8, 7, 6}) ExpectRightAnswer(n, 1);
  EXPECT_EQ(CountEvents("replay"), 1);
}

TEST_F(CudaDeviceTest, LaunchesStepByStepWhereCaptureFails) {
  setenv("INGOT_MOCK_FAULT", "capture", 1);
  ASSERT_EQ(Load(), "");
  for (const float x : {1, 2, 3}) ExpectRightAnswer(5, x);
  EXPECT_EQ(CountEvents("replay"), 0);
}

TEST_F(CudaDeviceTest, ABadIndexIsAnErrorInAGraphToo) {
  ASSERT_EQ(Load(), "");
  for (const int64_t index : {5, -1, 7}) {
    EXPECT_EQ(
        Call(5, 0, {index}),
        std::format("node 'take': index {} is out of range for a dimension of size 5", index));
  }
  ExpectRightAnswer(5, 1);
}

TEST_F(CudaDeviceTest, GrantsSharedMemoryUpToTheGpusLimit) {
  manifest::Program program = OnGpu(TestProgram());
  program.entry_points[0].steps[0].As<manifest::KernelStep>()->cuda.shared_bytes =
      TestExpression::kSumBytes;
  ASSERT_EQ(Load({program}), "");
  ExpectRightAnswer(227 * 64, 1);
  EXPECT_THAT(Call(227 * 64 + 1, 0, {}),
              HasSubstr("node 'sum': its kernel needs 232464 bytes of shared memory"));
}

TEST_F(CudaDeviceTest, RefusesAGridBeyondTheLimit) {
  manifest::Program program = OnGpu(TestProgram());
  program.entry_points[0].steps[0].As<manifest::KernelStep>()->cuda.grid[1] = TestExpression::kN;
  ASSERT_EQ(Load({program}), "");
  EXPECT_THAT(Call(65'536, 0, {}), HasSubstr("a grid of 65536x65536x1"));
}

TEST_F(CudaDeviceTest, ReportsAnErrorOfTheGpu) {
  ASSERT_EQ(Load(), "");
  setenv("INGOT_MOCK_FAULT", "crash", 1);
  EXPECT_THAT(Call(1, 0, {0}), HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS"));
  EXPECT_EQ(code, StatusCode::kFailed);
}

// In a process of its own, since what it abandons stays with the driver.
TEST_F(CudaDeviceTest, AGpuThatHangsEndsInADeadline) {
  const auto hang = [&] {
    setenv("INGOT_CUDA_TIMEOUT", "30ms", 1);
    Load({OnGpu(LoopProgram())});
    Call(1, 0, {1});
    setenv("INGOT_MOCK_FAULT", "hang", 1);
    std::fputs((Call(1, 0, {1}) + '\n').c_str(), stderr);
    Call(1, 0, {1});
    context.reset();
    std::_Exit(static_cast<int>(code));
  };
  EXPECT_EXIT(hang(), ::testing::ExitedWithCode(3), "did not finish within 30ms");
}

TEST_F(CudaDeviceTest, ContextsOnSeveralThreadsShareTheWeights) {
  const std::shared_ptr<const Model> model = *Model::Load(WriteGpuBundle({OnGpu(TestProgram())}));
  const auto work = [&](float x) {
    TestCaller caller{*Context::Create(model)};
    for (int run = 0; run < 100; ++run) {
      ASSERT_EQ(caller.Call(1 + run % 7, x, {0}), "");
      ASSERT_EQ(caller.Values(0)[3], 2 * x + 4);
    }
  };
  const std::jthread other(work, 1);
  work(2);
}

}  // namespace
}  // namespace ingot
