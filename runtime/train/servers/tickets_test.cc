#include "runtime/train/servers/tickets.h"

#include <gtest/gtest.h>

#include <random>
#include <utility>
#include <vector>

namespace ingot::train::servers {
namespace {

using Ranges = std::vector<std::pair<int64_t, int64_t>>;

Ranges IssueAll(Tickets& tickets, int64_t workers) {
  Ranges ranges;
  while (const auto ticket = tickets.Issue(workers))
    ranges.emplace_back(ticket->begin, ticket->end);
  return ranges;
}

TEST(Tickets, SplitsAStepAmongTheWorkers) {
  Tickets tickets({.last_step = 5, .samples_per_epoch = 100, .samples_per_step = 10});
  EXPECT_EQ(IssueAll(tickets, 3), (Ranges{{0, 3}, {3, 6}, {6, 10}}));
}

TEST(Tickets, CutsOnlyAtTheGrain) {
  Tickets tickets({.last_step = 5, .samples_per_epoch = 10, .samples_per_step = 12, .grain = 4});
  EXPECT_EQ(IssueAll(tickets, 8), (Ranges{{0, 4}, {4, 8}, {8, 10}}));
}

TEST(Tickets, GivesWholeStepsWhereStalenessKeepsAllBusy) {
  Tickets tickets(
      {.last_step = 5, .samples_per_epoch = 25, .samples_per_step = 10, .staleness = 2});
  EXPECT_EQ(IssueAll(tickets, 3), (Ranges{{0, 10}, {0, 10}, {0, 5}}));
}

TEST(Tickets, CountsEachRecordOnceAndBoundsStalenessWhateverTheWorkersDo) {
  constexpr int64_t kSamples = 23;
  constexpr int64_t kSteps = 40;  // Ten epochs.
  std::mt19937 random(0);
  for (const int64_t staleness : {0, 1, 5}) {
    Tickets tickets({.last_step = kSteps,
                     .samples_per_epoch = kSamples,
                     .samples_per_step = 7,
                     .staleness = staleness});
    std::vector<Ticket> held;
    int64_t next_record = 0;
    for (int64_t applied = 0; applied < kSteps;) {
      if (const auto ticket = tickets.Issue(random() % 9 + 1)) {
        EXPECT_LE(ticket->step - 1 - applied, staleness);
        held.push_back(*ticket);
      }
      if (!held.empty() && random() % 2 == 0) {
        std::swap(held[random() % held.size()], held.back());
        random() % 3 == 0 ? tickets.Revoke(held.back()) : tickets.Redeem(held.back());
        held.pop_back();
      }
      const Tickets::Step* step = tickets.FindComplete();
      if (step == nullptr) continue;
      ++applied;
      for (const auto& [ticket, state] : step->parts) {
        EXPECT_EQ(ticket.step, applied);
        EXPECT_EQ(ticket.start.epoch * kSamples + ticket.start.sample + ticket.begin, next_record);
        next_record += ticket.end - ticket.begin;
      }
      tickets.Advance();
    }
    EXPECT_EQ(next_record, 10 * kSamples);
    EXPECT_FALSE(tickets.Issue(1));
  }
}

}  // namespace
}  // namespace ingot::train::servers
