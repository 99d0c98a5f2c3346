#include "runtime/model.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "base/system/cpu_level.h"
#include "formats/abi/kernel_abi.h"
#include "runtime/cpu/cpu_program.h"
#include "runtime/testing/test_bundle.h"

namespace ingot {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class ModelTest : public ::testing::Test {
 protected:
  ModelTest() { unsetenv("INGOT_MAX_CPU"); }

  static manifest::Program ProgramFor(const std::string& target) {
    manifest::Program program = TestProgram();
    program.target = target;
    return program;
  }

  static std::string Refusal(const manifest::Program& program) {
    const Status status = Model::Load(WriteTestBundle({program})).status();
    EXPECT_EQ(status.code(), StatusCode::kBadInput);
    return status.message();
  }
};

TEST_F(ModelTest, PicksTheBestProgramThatRunsHere) {
  const std::string path = WriteTestBundle(
      {ProgramFor("cpu:x86-64-v3"), ProgramFor("cpu:x86-64-v4"), ProgramFor("cpu:x86-64-v2")});
  EXPECT_EQ((*Model::Load(path))->program().target, Name(*HostCpuLevel()));
  setenv("INGOT_MAX_CPU", "x86-64-v2", 1);
  EXPECT_EQ((*Model::Load(path))->program().target, "cpu:x86-64-v2");
}

TEST_F(ModelTest, NamesTheMissingInstructions) {
  setenv("INGOT_MAX_CPU", "x86-64-v2", 1);
  EXPECT_THAT(Refusal(ProgramFor("cpu:x86-64-v4")),
              AllOf(HasSubstr("avx512f"), HasSubstr("--target cpu:x86-64-v2")));
}

TEST_F(ModelTest, RefusesAnUnknownTarget) {
  EXPECT_THAT(Refusal(ProgramFor("abacus")), HasSubstr("compiled for abacus"));
}

TEST_F(ModelTest, RefusesAnotherKernelAbi) {
  manifest::Program program = TestProgram();
  program.kernel_abi = kKernelAbiWithCallees + 1;
  EXPECT_THAT(Refusal(program), HasSubstr("kernel ABI"));
}

TEST_F(ModelTest, NamesAKernelThatTheCodeLacks) {
  manifest::Program program = TestProgram();
  program.kernels[1] = "absent";
  EXPECT_THAT(Refusal(program), HasSubstr("'absent'"));
}

TEST_F(ModelTest, ModelsLoadedTogetherKeepTheirOwnCode) {
  const auto first = *Model::Load(WriteTestBundle());
  const auto second = *Model::Load(WriteTestBundle());
  const auto& step = *first->entry_point().steps[0].As<manifest::KernelStep>();
  EXPECT_NE(dynamic_cast<const CpuProgram&>(first->loaded()).kernel(step),
            dynamic_cast<const CpuProgram&>(second->loaded()).kernel(step));
}

}  // namespace
}  // namespace ingot
