#include "compiler/passes/schedule/arena_planner.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace ingot {
namespace {

using Plan = std::vector<std::vector<int64_t>>;

// Most results are read by the next step, and a few, like a residual, much later.
std::vector<Lifetime> RandomLifetimes(std::mt19937_64& random) {
  std::vector<Lifetime> buffers;
  for (int64_t step = 0, count = 1 + random() % 60; step < count; ++step) {
    const int64_t bytes = (1 + random() % 4) << (random() % 4);
    const int64_t length = random() % 4 == 0 ? random() % 12 : 1;
    buffers.push_back({bytes, step, step + length});
  }
  return buffers;
}

// Where each buffer ends. A chain of supports is no longer than the list.
std::vector<int64_t> Ends(const Plan& plan, const std::vector<Lifetime>& buffers) {
  std::vector<int64_t> ends(buffers.size());
  for (size_t round = 0; round < buffers.size(); ++round) {
    for (size_t i = 0; i < buffers.size(); ++i) {
      int64_t start = 0;
      for (const int64_t support : plan[i]) start = std::max(start, ends[support]);
      ends[i] = start + buffers[i].bytes;
    }
  }
  return ends;
}

int64_t ArenaBytes(const std::vector<Lifetime>& buffers) {
  return std::ranges::max(Ends(PlanArena(buffers), buffers));
}

int64_t PeakLiveBytes(const std::vector<Lifetime>& buffers) {
  int64_t peak = 0;
  for (const Lifetime& born : buffers) {
    int64_t alive = 0;
    for (const Lifetime& other : buffers) {
      if (other.first <= born.first && born.first <= other.last) alive += other.bytes;
    }
    peak = std::max(peak, alive);
  }
  return peak;
}

TEST(ArenaPlannerTest, PlansNothing) { EXPECT_TRUE(PlanArena({}).empty()); }

TEST(ArenaPlannerTest, AChainTakesTurnsInTwoPlaces) {
  EXPECT_EQ(ArenaBytes({{8, 0, 1}, {8, 1, 2}, {8, 2, 3}, {8, 3, 4}, {8, 4, 5}}), 16);
}

TEST(ArenaPlannerTest, NoBufferMeetsAnotherOrRestsOnALaterStageWhenManyAreAlive) {
  for (const int64_t count : {300, 4000}) {
    std::mt19937_64 random(count);
    std::vector<Lifetime> buffers;
    for (int64_t step = 0; step < count; ++step) {
      const int64_t length = random() % (random() % 2 == 0 ? count : 20);
      buffers.push_back({static_cast<int64_t>(1 + random() % 9), step, step + length, step / 50});
    }
    const Plan plan = PlanArena(buffers);
    const std::vector<int64_t> ends = Ends(plan, buffers);
    for (int64_t i = 0; i < count; ++i) {
      for (const int64_t support : plan[i]) ASSERT_LE(buffers[support].stage, buffers[i].stage);
      for (int64_t j = i + 1; j < count && j <= buffers[i].last; ++j) {
        ASSERT_TRUE(ends[i] <= ends[j] - buffers[j].bytes || ends[j] <= ends[i] - buffers[i].bytes)
            << i << " and " << j;
      }
    }
  }
}

TEST(ArenaPlannerTest, LiveBuffersStayApartAtOtherSizesThanPlanned) {
  for (int seed = 0; seed < 300; ++seed) {
    std::mt19937_64 random(seed);
    std::vector<Lifetime> buffers = RandomLifetimes(random);
    const Plan plan = PlanArena(buffers);
    for (int round = 0; round < 4; ++round) {
      const std::vector<int64_t> ends = Ends(plan, buffers);
      for (size_t i = 0; i < buffers.size(); ++i) {
        for (size_t j = i + 1; j < buffers.size() && buffers[j].first <= buffers[i].last; ++j) {
          ASSERT_TRUE(ends[i] <= ends[j] - buffers[j].bytes ||
                      ends[j] <= ends[i] - buffers[i].bytes)
              << "seed " << seed << ", buffers " << i << " and " << j;
        }
      }
      for (Lifetime& buffer : buffers) buffer.bytes = random() % 100;
    }
  }
}

TEST(ArenaPlannerTest, TheArenaIsNearThePeakOfLiveBytes) {
  constexpr int kSeeds = 300;
  double sum = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    std::mt19937_64 random(seed);
    const std::vector<Lifetime> buffers = RandomLifetimes(random);
    const double ratio =
        static_cast<double>(ArenaBytes(buffers)) / static_cast<double>(PeakLiveBytes(buffers));
    EXPECT_LE(ratio, 1.2) << "seed " << seed;
    sum += ratio;
  }
  EXPECT_LE(sum / kSeeds, 1.02);
}

}  // namespace
}  // namespace ingot
