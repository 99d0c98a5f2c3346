// The worker count under each kind of limit and override.

#include "compiler/pool/sizing.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

namespace ingot {
namespace {

using testing::StartsWith;

constexpr uint64_t kGibibyte = uint64_t{1} << 30;

TEST(DefaultPoolSizeTest, FollowsAffinity) {
  EXPECT_EQ(DefaultPoolSize({.affinity_cpus = 1, .cpu_quota = 8}).Describe(),
            "1 worker (this process may run on 1 CPU)");
  EXPECT_EQ(DefaultPoolSize({.affinity_cpus = 192, .memory_available = 500 * kGibibyte}).workers,
            192);
}

TEST(DefaultPoolSizeTest, FollowsTheQuotaOnALargeHost) {
  EXPECT_EQ(DefaultPoolSize({.affinity_cpus = 192, .cpu_quota = 1.5}).Describe(),
            "1 worker (the cgroup's CPU quota is 1.5)");
  EXPECT_EQ(DefaultPoolSize({.affinity_cpus = 192, .cpu_quota = 4}).workers, 4);
}

TEST(DefaultPoolSizeTest, LittleMemoryMeansFewerWorkersButNeverNone) {
  EXPECT_THAT(DefaultPoolSize({.affinity_cpus = 192, .memory_available = kGibibyte}).Describe(),
              StartsWith("4 workers (1G of memory is available"));
  EXPECT_EQ(DefaultPoolSize({.affinity_cpus = 192, .memory_available = 0}).workers, 1);
}

class ChoosePoolSizeTest : public testing::Test {
 protected:
  void SetUp() override {
    unsetenv("INGOT_JOBS");
    unsetenv("MS_BUILD_PROCESS_NUM");
  }

  static Result<PoolSize> Choose(const std::optional<std::string>& flag = std::nullopt) {
    return ChoosePoolSize(flag, {.affinity_cpus = 4});
  }
};

TEST_F(ChoosePoolSizeTest, EachOverrideBeatsTheOneBefore) {
  EXPECT_EQ(Choose()->workers, 4);
  setenv("MS_BUILD_PROCESS_NUM", "3", 1);
  EXPECT_EQ(Choose()->Describe(), "3 workers (set by MS_BUILD_PROCESS_NUM)");
  setenv("INGOT_JOBS", "2", 1);
  EXPECT_EQ(Choose()->Describe(), "2 workers (set by INGOT_JOBS)");
  EXPECT_EQ(Choose("8")->Describe(),
            "8 workers (set by -j; the default is 4, as this process may run on 4 CPUs)");
}

TEST_F(ChoosePoolSizeTest, ABadCountNamesItsSource) {
  setenv("MS_BUILD_PROCESS_NUM", "many", 1);
  EXPECT_THAT(Choose().status().message(), StartsWith("MS_BUILD_PROCESS_NUM: "));
  setenv("INGOT_JOBS", "-3", 1);
  EXPECT_THAT(Choose().status().message(), StartsWith("INGOT_JOBS: "));
  EXPECT_THAT(Choose("0").status().message(), StartsWith("-j: "));
  EXPECT_TRUE(Choose("1").ok());
}

}  // namespace
}  // namespace ingot
