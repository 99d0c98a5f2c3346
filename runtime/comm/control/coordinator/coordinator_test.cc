#include "runtime/comm/control/coordinator/coordinator.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

namespace ingot::comm {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct Peer final : Coordinator::Connection {
  void Send(const wire::Notice& notice) override {
    if (notice.has_tick()) tick = notice.tick();
    if (notice.has_formed()) formed = notice.formed();
    if (notice.has_note()) notes.emplace_back(notice.note());
    if (notice.has_verdict()) verdict = FromWire(notice.verdict());
    if (notice.has_come_back()) is_to_come_back = true;
    for (const std::string& value : notice.exchanged().values()) exchanged.push_back(value);
  }

  void WaitIn(std::string_view what) {
    progress.set_serial(progress.serial() + 1);
    progress.set_step(7);
    progress.set_wait(what);
    progress.set_is_waiting(true);
    progress.set_is_blocked(true);
  }

  std::string message() const { return verdict ? verdict->status.message() : "no verdict"; }

  bool is_beating = false;
  wire::Progress progress;

  wire::Tick tick;
  std::optional<wire::Formed> formed;
  std::vector<std::string> notes;
  std::vector<std::string> exchanged;
  std::optional<Verdict> verdict;
  bool is_to_come_back = false;
};

wire::Hello Hello(int rank, std::string_view rate = "0.1") {
  wire::Hello hello;
  hello.set_rank(rank);
  hello.set_size(3);
  hello.set_host_name(rank == 1 ? "b" : "a");
  hello.set_host_id(hello.host_name());
  hello.set_process(100 + rank);
  wire::Setting& setting = *hello.add_settings();
  setting.set_name("--lr");
  setting.set_value(rate);
  return hello;
}

// Three ranks, of which rank 1 has a host of its own.
class CoordinatorTest : public ::testing::Test {
 protected:
  void Start(MemberOptions options = {}) {
    options.deadlines = {.silence = 10s, .collective = 100s};
    coordinator_.emplace(Hello(0), options, now_);
  }

  void Form(const MemberOptions& options = {}) {
    Start(options);
    for (const int rank : {2, 0, 1}) Join(peers_[rank], Hello(rank));
  }

  void Join(Peer& peer, const wire::Hello& hello) {
    wire::Report report;
    *report.mutable_hello() = hello;
    coordinator_->Receive(peer, report, now_);
    peer.is_beating = true;
  }

  void Give(int rank, std::string_view topic, std::string_view value) {
    wire::Report report;
    report.mutable_contribution()->set_topic(topic);
    report.mutable_contribution()->set_value(value);
    coordinator_->Receive(peers_[rank], report, now_);
  }

  void Finish(int rank, const Status& outcome = {}) {
    wire::Report report;
    *report.mutable_finished() = ToWire({outcome});
    coordinator_->Receive(peers_[rank], report, now_);
  }

  void Fail(int rank, const Status& error) {
    wire::Report report;
    *report.mutable_failed() = ToWire({error});
    coordinator_->Receive(peers_[rank], report, now_);
  }

  void Close(int rank) {
    peers_[rank].is_beating = false;
    coordinator_->Closed(peers_[rank], now_);
  }

  void Pass(Seconds duration) {
    for (const Time end = now_ + duration; now_ < end;) {
      now_ += 125ms;
      for (Peer& peer : peers_) {
        wire::Report report;
        *report.mutable_beat() = peer.progress;
        if (peer.is_beating) coordinator_->Receive(peer, report, now_);
      }
      coordinator_->Tick(now_);
    }
  }

  Time now_;
  std::array<Peer, 3> peers_;
  Peer newcomer_;
  std::optional<Coordinator> coordinator_;
};

TEST(ProtocolTest, NamesRunsOfRanks) {
  EXPECT_EQ(NameRanks(std::array{3}), "rank 3");
  EXPECT_EQ(NameRanks(std::array{1, 4, 5, 6, 9}), "ranks 1, 4-6, 9");
}

TEST_F(CoordinatorTest, SaysWhoIsMissingAndThenWhoSharesAHost) {
  Start();
  Join(peers_[2], Hello(2));
  EXPECT_THAT(peers_[2].tick.missing(), ElementsAre(0, 1));
  Join(peers_[0], Hello(0));
  Pass(60s);
  EXPECT_FALSE(peers_[2].formed || peers_[2].verdict);

  Join(peers_[1], Hello(1));
  EXPECT_EQ(peers_[2].formed->local_size(), 2);
  EXPECT_EQ(peers_[2].formed->local_rank(), 1);
  EXPECT_EQ(peers_[1].formed->local_size(), 1);
}

TEST_F(CoordinatorTest, KeepsTopicsApartAndRoundsInOrder) {
  Form();
  Give(2, "x", "x2");
  Give(2, "x", "again");
  for (const int rank : {1, 0, 2}) Give(rank, "y", std::format("y{}", rank));
  for (const int rank : {1, 0}) Give(rank, "x", std::format("x{}", rank));
  EXPECT_THAT(peers_[1].exchanged, ElementsAre("y0", "y1", "y2", "x0", "x1", "x2"));
}

TEST_F(CoordinatorTest, SucceedsOnlyWhenAllHaveFinished) {
  Form();
  Finish(1);
  Finish(2);
  EXPECT_FALSE(peers_[1].verdict);
  Finish(0);
  EXPECT_TRUE(peers_[1].verdict->status.ok());
  Close(0);
  Close(1);
  EXPECT_FALSE(coordinator_->IsDeserted());
  Close(2);
  EXPECT_TRUE(coordinator_->IsDeserted());
}

TEST_F(CoordinatorTest, AnOrderlyStopWaitsForAllAndIsNoLoss) {
  Form();
  Finish(1, {StatusCode::kDeadline, "stopped"});
  Finish(2);
  EXPECT_FALSE(peers_[0].verdict);
  Finish(0);
  EXPECT_EQ(peers_[0].message(), "stopped");
  EXPECT_FALSE(peers_[0].verdict->is_loss);
}

TEST_F(CoordinatorTest, BlamesTheFirstLossOnly) {
  Form();
  peers_[1].WaitIn("all_reduce");
  Pass(1s);
  Close(1);
  Close(2);
  EXPECT_EQ(
      peers_[0].message(),
      "rank 1 (b, pid 101) was lost: its connection closed; last heard in step 7, in all_reduce");
  EXPECT_EQ(peers_[0].verdict->status.code(), StatusCode::kDeadline);
  EXPECT_TRUE(peers_[0].verdict->is_loss);
}

TEST_F(CoordinatorTest, AnErrorIsOneRanksUnlessAllHaveIt) {
  Form();
  for (const int rank : {2, 0, 1}) Fail(rank, BadInput("no such file"));
  EXPECT_EQ(peers_[0].message(), "no such file");

  Form();
  Fail(1, Failed("disk full"));
  Close(2);
  EXPECT_EQ(peers_[0].message(), "rank 1 (b, pid 101): disk full");
  EXPECT_FALSE(peers_[0].verdict->is_loss);
}

TEST_F(CoordinatorTest, ASilentRankIsLostEvenIfAllSeemToWait) {
  Form();
  for (Peer& peer : peers_) peer.WaitIn("all_reduce");
  Pass(5s);
  peers_[2].is_beating = false;
  Pass(10s);
  EXPECT_FALSE(peers_[0].verdict);
  Pass(1s);
  EXPECT_THAT(peers_[0].message(),
              AllOf(HasSubstr("rank 2 (a, pid 102) was lost"), HasSubstr("silent for 10s")));
}

TEST_F(CoordinatorTest, ASlowRankIsReportedOnceAndLostMuchLater) {
  Form();
  peers_[0].WaitIn("all_gather");
  peers_[2].WaitIn("all_gather");
  Pass(99s);
  EXPECT_THAT(peers_[2].notes, ElementsAre(HasSubstr("rank 1 (b, pid 101) is slow")));
  EXPECT_FALSE(peers_[0].verdict);
  Pass(2s);
  EXPECT_THAT(peers_[0].message(), HasSubstr("--collective-timeout"));
  EXPECT_EQ(peers_[0].verdict->rank, 1);
}

TEST_F(CoordinatorTest, RanksThatAllWaitWithNoProgressHaveLostALink) {
  Form();
  for (int round = 0; round < 5; ++round) {
    for (Peer& peer : peers_) peer.WaitIn("all_reduce");
    Pass(9s);
  }
  EXPECT_FALSE(peers_[0].verdict);
  Pass(2s);
  EXPECT_THAT(peers_[0].message(), HasSubstr("a link between them is down"));
  EXPECT_TRUE(peers_[0].verdict->is_loss);
}

TEST_F(CoordinatorTest, ASlowDiskIsNoLostLink) {
  Form();
  peers_[1].WaitIn("the writing of a checkpoint");
  peers_[1].progress.set_is_blocked(false);
  Pass(1s);
  for (const int rank : {0, 2}) peers_[rank].WaitIn("the exchange of 'shards'");
  Pass(50s);
  EXPECT_FALSE(peers_[0].verdict);
  EXPECT_THAT(peers_[0].notes,
              ElementsAre(HasSubstr("rank 1 (b, pid 101) is slow in step 7, in the writing")));
}

TEST_F(CoordinatorTest, BlamesItselfAfterAPauseOfItsOwn) {
  Form();
  now_ += 11s;
  Close(2);
  EXPECT_EQ(peers_[1].message(),
            "rank 0 (a, pid 100) was lost: it stood still for 11s; last heard in start-up");
}

TEST_F(CoordinatorTest, ADisagreementFailsAJobThatHasNeverRun) {
  Start();
  Join(peers_[0], Hello(0));
  Join(peers_[1], Hello(1, "0.2"));
  Close(0);
  EXPECT_FALSE(coordinator_->IsDeserted());
  Join(peers_[2], Hello(2));
  EXPECT_TRUE(coordinator_->IsDeserted());
  for (const Peer& peer : peers_) {
    EXPECT_THAT(peer.message(), HasSubstr("--lr is 0.1 on rank 0 and 0.2 on rank 1"));
    EXPECT_EQ(peer.verdict->status.code(), StatusCode::kBadInput);
  }
}

TEST_F(CoordinatorTest, ADisagreementFailsOnlyTheNewcomerOfAJobThatHas) {
  Start({.is_first_attempt = false});
  Join(peers_[0], Hello(0));
  wire::Hello hello = Hello(4);
  hello.set_size(5);
  Join(newcomer_, hello);
  coordinator_->Closed(newcomer_, now_);
  EXPECT_THAT(newcomer_.message(), HasSubstr("world size is 3 on rank 0 and 5 on rank 4"));
  EXPECT_FALSE(peers_[0].verdict);
}

TEST_F(CoordinatorTest, RefusesADuplicateOnceTheHolderProvesAlive) {
  Form();
  Join(newcomer_, Hello(1));
  EXPECT_FALSE(newcomer_.verdict);
  Pass(1s);
  coordinator_->Closed(newcomer_, now_);
  EXPECT_THAT(newcomer_.message(), HasSubstr("is a duplicate"));
  EXPECT_FALSE(peers_[1].verdict);
}

TEST_F(CoordinatorTest, AsksAReplacementToComeBackForTheNextAttempt) {
  Form({.is_last_attempt = false});
  peers_[1].is_beating = false;
  Join(newcomer_, Hello(1));
  Pass(11s);
  EXPECT_TRUE(newcomer_.is_to_come_back);
  EXPECT_FALSE(newcomer_.verdict);

  // The lost rank's connection is still open, and nobody waits for it.
  Close(0);
  Close(2);
  EXPECT_TRUE(coordinator_->IsDeserted());
}

}  // namespace
}  // namespace ingot::comm
