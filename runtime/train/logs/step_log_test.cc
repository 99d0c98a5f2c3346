// One log through several attempts at a run, as when a job loses a server and goes back.

#include "runtime/train/logs/step_log.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <format>
#include <fstream>
#include <string>
#include <vector>

#include "base/files/temporary_directory.h"

namespace ingot::train {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr int64_t kLastStep = 10;

auto IsOfStep(int step) { return StartsWith(std::format(R"({{"step": {},)", step)); }

class StepLogTest : public ::testing::Test {
 protected:
  // The first attempt ends after step 3, while that step's line waits for its evaluation.
  void SetUp() override {
    ASSERT_TRUE(log_.Begin(0, kLastStep).ok());
    for (int64_t step = 1; step <= 3; ++step) {
      ASSERT_TRUE(log_.Stepped({.step = step, .evaluation_follows = step == 3}).ok());
    }
  }

  std::vector<std::string> Lines() const {
    std::ifstream file(path_);
    std::vector<std::string> lines;
    for (std::string line; std::getline(file, line);) lines.push_back(line);
    return lines;
  }

  const TemporaryDirectory folder_ = *TemporaryDirectory::Create();
  const std::string path_ = folder_.PathOf("log.jsonl");
  StepLog log_{path_};
};

TEST_F(StepLogTest, AWaitingLineIsDroppedWithItsStep) {
  ASSERT_TRUE(log_.Begin(1, kLastStep).ok());
  ASSERT_TRUE(log_.Stepped({.step = 2}).ok());
  EXPECT_THAT(Lines(), ElementsAre(IsOfStep(1), IsOfStep(2)));
}

TEST_F(StepLogTest, AWaitingLineGetsItsEvaluationFromTheNextAttempt) {
  ASSERT_TRUE(log_.Begin(3, kLastStep).ok());
  ASSERT_TRUE(log_.Evaluated(3, {}).ok());
  EXPECT_THAT(Lines(),
              ElementsAre(IsOfStep(1), IsOfStep(2), AllOf(IsOfStep(3), HasSubstr("eval_loss"))));
}

}  // namespace
}  // namespace ingot::train
