#include "runtime/train/servers/work_queue.h"

#include <gtest/gtest.h>

#include <random>
#include <utility>
#include <vector>

namespace ingot::train::servers {
namespace {

using Ranges = std::vector<std::pair<int64_t, int64_t>>;

Ranges IssueAll(WorkQueue& queue, int64_t workers) {
  Ranges ranges;
  while (const auto item = queue.Issue(workers)) ranges.emplace_back(item->begin, item->end);
  return ranges;
}

TEST(WorkQueue, SplitsAStepAmongTheWorkers) {
  WorkQueue queue({.last_step = 5, .samples_per_epoch = 100, .samples_per_step = 10});
  EXPECT_EQ(IssueAll(queue, 3), (Ranges{{0, 3}, {3, 6}, {6, 10}}));
}

TEST(WorkQueue, CutsOnlyAtTheGrain) {
  WorkQueue queue({.last_step = 5, .samples_per_epoch = 10, .samples_per_step = 12, .grain = 4});
  EXPECT_EQ(IssueAll(queue, 8), (Ranges{{0, 4}, {4, 8}, {8, 10}}));
}

TEST(WorkQueue, GivesWholeStepsWhereStalenessKeepsAllBusy) {
  WorkQueue queue(
      {.last_step = 5, .samples_per_epoch = 25, .samples_per_step = 10, .staleness = 2});
  EXPECT_EQ(IssueAll(queue, 3), (Ranges{{0, 10}, {0, 10}, {0, 5}}));
}

TEST(WorkQueue, CountsEachRecordOnceAndBoundsStalenessWhateverTheWorkersDo) {
  constexpr int64_t kSamples = 23;
  constexpr int64_t kSteps = 40;  // Ten epochs.
  std::mt19937 random(0);
  for (const int64_t staleness : {0, 1, 5}) {
    WorkQueue queue({.last_step = kSteps,
                     .samples_per_epoch = kSamples,
                     .samples_per_step = 7,
                     .staleness = staleness});
    std::vector<WorkItem> held;
    int64_t next_record = 0;
    for (int64_t applied = 0; applied < kSteps;) {
      if (const auto item = queue.Issue(random() % 9 + 1)) {
        EXPECT_LE(item->step - 1 - applied, staleness);
        held.push_back(*item);
      }
      if (!held.empty() && random() % 2 == 0) {
        std::swap(held[random() % held.size()], held.back());
        random() % 3 == 0 ? queue.Requeue(held.back()) : queue.Complete(held.back());
        held.pop_back();
      }
      const WorkQueue::Step* step = queue.FindComplete();
      if (step == nullptr) continue;
      ++applied;
      for (const auto& [item, state] : step->parts) {
        EXPECT_EQ(item.step, applied);
        EXPECT_EQ(item.start.epoch * kSamples + item.start.sample + item.begin, next_record);
        next_record += item.end - item.begin;
      }
      queue.Advance();
    }
    EXPECT_EQ(next_record, 10 * kSamples);
    EXPECT_FALSE(queue.Issue(1));
  }
}

}  // namespace
}  // namespace ingot::train::servers
