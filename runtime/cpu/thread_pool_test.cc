#include "runtime/cpu/thread_pool.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <latch>
#include <limits>

namespace ingot {
namespace {

using ::testing::Each;

TEST(ThreadPoolTest, RunsEachTaskOnceLoopAfterLoop) {
  for (const int threads : {1, 2, 3, 8}) {
    const std::unique_ptr<ThreadPool> pool = *ThreadPool::Create(threads);
    for (int loop = 0; loop < 3000; ++loop) {
      std::vector<int> runs(loop % 300);
      pool->Run(std::ssize(runs), [&](int thread, int64_t begin, int64_t end) {
        EXPECT_TRUE(thread >= 0 && thread < threads && begin < end);
        for (int64_t task = begin; task < end; ++task) ++runs[task];
      });
      ASSERT_THAT(runs, Each(1)) << threads << " threads";
    }
  }
}

TEST(ThreadPoolTest, CoversTheLargestRange) {
  constexpr int64_t kTasks = std::numeric_limits<int64_t>::max();
  std::atomic<int64_t> covered = 0;
  (*ThreadPool::Create(3))->Run(kTasks, [&](int, int64_t begin, int64_t end) {
    covered += end - begin;
  });
  EXPECT_EQ(covered, kTasks);
}

TEST(ThreadPoolTest, SleepingThreadsWakeAndTakeTheirOwnShards) {
  const std::unique_ptr<ThreadPool> pool = *ThreadPool::Create(3);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  std::latch all_busy(3);
  std::vector<int> thread_of_task(3);
  pool->Run(3, [&](int thread, int64_t task, int64_t) {
    all_busy.arrive_and_wait();
    // Long enough for the caller to fall asleep too.
    if (thread != 0) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    thread_of_task[task] = thread;
  });
  EXPECT_THAT(thread_of_task, ::testing::ElementsAre(0, 1, 2));
}

TEST(ThreadPoolTest, StealsFromAThreadThatIsHeldUp) {
  constexpr int64_t kTasks = 64;
  std::latch all_claimed(kTasks);
  std::atomic<int64_t> run_by_caller = 0;
  (*ThreadPool::Create(2))->Run(kTasks, [&](int thread, int64_t begin, int64_t end) {
    all_claimed.count_down(end - begin);
    if (thread == 0) {
      run_by_caller += end - begin;
    } else {
      all_claimed.wait();
    }
  });
  EXPECT_GT(run_by_caller, kTasks / 2);
}

TEST(ThreadPoolTest, RefusesImpossibleSizes) {
  EXPECT_FALSE(ThreadPool::Create(0).ok());
  EXPECT_FALSE(ThreadPool::Create(ThreadPool::kMaxThreads + 1).ok());
}

}  // namespace
}  // namespace ingot
