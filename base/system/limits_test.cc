// Limits are read from made-up /proc and /sys trees, one for each way that hosts lay cgroups out.

#include "base/system/limits.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string_view>

namespace ingot {
namespace {

class LimitsTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(root_.data()), nullptr);
    Write("/proc/meminfo", "MemTotal:        9000 kB\nMemAvailable:    8000 kB\n");
  }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, std::string_view text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text;
  }

  void JoinVersion2Group(const std::string& path) const {
    Write("/proc/self/cgroup", "0::" + path + "\n");
    Write("/proc/self/mountinfo",
          "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
          "30 21 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  }

  Limits Find(int affinity_cpus = 192) const { return FindLimitsUnder(root_, affinity_cpus); }

  std::string root_ = testing::TempDir() + "limits-XXXXXX";
};

TEST_F(LimitsTest, WithoutCgroupsTheHostDecides) {
  const Limits limits = Find();
  EXPECT_EQ(limits.cpus(), 192);
  EXPECT_EQ(limits.memory_limit, std::nullopt);
  EXPECT_EQ(limits.memory_available, 8000 * 1024);
}

TEST_F(LimitsTest, TheSmallestQuotaAmongAncestorsHolds) {
  JoinVersion2Group("/pods/pod:1/job");
  Write("/sys/fs/cgroup/pods/cpu.max", "800000 100000\n");
  Write("/sys/fs/cgroup/pods/pod:1/cpu.max", "125000 50000\n");
  Write("/sys/fs/cgroup/pods/pod:1/job/cpu.max", "max 100000\n");
  EXPECT_EQ(Find().cpu_quota, 2.5);
  EXPECT_EQ(Find().cpu_quota_version, 2);
  EXPECT_EQ(Find().cpus(), 2);
  EXPECT_EQ(Find(/*affinity_cpus=*/1).cpus(), 1);
}

TEST_F(LimitsTest, ATinyQuotaStillGivesOneCpu) {
  JoinVersion2Group("/");
  Write("/sys/fs/cgroup/cpu.max", "10000 100000\n");
  EXPECT_EQ(Find().cpus(), 1);
}

TEST_F(LimitsTest, MemoryInUseCountsAndFileCacheDoesNot) {
  JoinVersion2Group("/job");
  Write("/sys/fs/cgroup/job/memory.max", "max\n");
  Write("/sys/fs/cgroup/job/memory.high", "1000\n");
  Write("/sys/fs/cgroup/job/memory.current", "900\n");
  Write("/sys/fs/cgroup/job/memory.stat", "anon 400\ninactive_file 300\nactive_file 200\n");
  EXPECT_EQ(Find().memory_limit, 1000);
  EXPECT_EQ(Find().memory_available, 600);

  Write("/sys/fs/cgroup/job/memory.current", "5000\n");
  EXPECT_EQ(Find().memory_available, 0);
}

TEST_F(LimitsTest, Version1WinsOnAHybridHostAndMayBeMountedFromASubtree) {
  Write("/proc/self/cgroup",
        "0::/\n5:cpuset:/\n4:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab/in\n");
  Write("/proc/self/mountinfo",
        "30 21 0:26 / /cg/unified rw - cgroup2 cgroup2 rw\n"
        "31 21 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 21 0:28 /docker/a /cg/other rw - cgroup cgroup rw,cpu,cpuacct\n"
        "33 21 0:28 /docker/ab /cg/cpu\\040time rw - cgroup cgroup rw,cpu,cpuacct\n"
        "34 21 0:29 /docker/ab /cg/memory rw - cgroup cgroup rw,memory\n");
  Write("/cg/unified/cpu.max", "100000 100000\n");
  Write("/cg/cpu time/cpu.cfs_quota_us", "-1\n");
  Write("/cg/cpu time/cpu.cfs_period_us", "100000\n");
  Write("/cg/cpu time/in/cpu.cfs_quota_us", "400000\n");
  Write("/cg/cpu time/in/cpu.cfs_period_us", "100000\n");
  Write("/cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(Find().cpus(), 4);
  EXPECT_EQ(Find().cpu_quota_version, 1);
  EXPECT_EQ(Find().memory_limit, std::nullopt);

  Write("/cg/memory/memory.limit_in_bytes", "4096\n");
  Write("/cg/memory/memory.usage_in_bytes", "3000\n");
  Write("/cg/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 2000\n");
  EXPECT_EQ(Find().memory_available, 3096);
}

TEST_F(LimitsTest, NonsenseSetsNoLimit) {
  JoinVersion2Group("/");
  Write("/sys/fs/cgroup/cpu.max", "100000 0\n");
  Write("/sys/fs/cgroup/memory.max", "plenty");
  EXPECT_EQ(Find().cpu_quota, std::nullopt);
  EXPECT_EQ(Find().memory_limit, std::nullopt);

  JoinVersion2Group("no-slash");
  EXPECT_EQ(Find().cpus(), 192);
}

TEST(AvailableCpusTest, FollowsTheAffinityMask) {
  const auto pin_and_count = [] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    std::exit(AvailableCpus());
  };
  EXPECT_EXIT(pin_and_count(), testing::ExitedWithCode(1), "");
}

}  // namespace
}  // namespace ingot
