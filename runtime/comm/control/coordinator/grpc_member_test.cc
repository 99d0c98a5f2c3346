// Ranks as threads, on loopback.

#include "runtime/comm/control/coordinator/grpc_member.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "runtime/comm/control/reserved_port.h"

namespace ingot::comm {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class GrpcMemberTest : public ::testing::Test {
 protected:
  MemberOptions Options(int rank) const {
    return {.place = {.rank = rank, .size = 3, .coordinator = port_.address},
            .deadlines = {.connect = 30s},
            .security = {.token = "secret"}};
  }

  // Runs `work` for all ranks at once, and gives what each returned.
  template <typename Work>
  auto OnAll(const Work& work) {
    std::vector<std::future<decltype(work(*members_[0]))>> futures;
    for (const auto& member : members_) {
      futures.push_back(std::async(std::launch::async, work, std::ref(*member)));
    }
    std::vector<decltype(work(*members_[0]))> results;
    for (auto& future : futures) results.push_back(future.get());
    return results;
  }

  void Form() {
    for (const int rank : {0, 1, 2}) members_.push_back(*CreateGrpcMember(Options(rank)));
    const auto join = [](Member& member) {
      if (member.rank() == 0) std::this_thread::sleep_for(50ms);  // The others must try again.
      return member.Join().message();
    };
    ASSERT_THAT(OnAll(join), ElementsAre("", "", ""));
  }

  const ReservedPort port_ = *ReservedPort::OnLoopback();
  std::vector<std::unique_ptr<Member>> members_;
};

TEST_F(GrpcMemberTest, ExchangesAndLeaves) {
  Form();
  EXPECT_TRUE(members_[2]->is_on_one_host());
  EXPECT_EQ(members_[2]->local_rank(), 2);
  EXPECT_EQ(members_[2]->coordinator_address(), kLoopback);
  const auto exchange = [](Member& member) {
    return *member.Exchange("sizes", std::string(member.rank() << 22, '\xff'));
  };
  for (const std::vector<std::string>& all : OnAll(exchange)) {
    EXPECT_THAT(all, ElementsAre("", testing::SizeIs(4 << 20), testing::SizeIs(8 << 20)));
  }
  EXPECT_THAT(OnAll([](Member& member) { return member.Leave({}).status.ok(); }),
              ElementsAre(true, true, true));
}

TEST_F(GrpcMemberTest, ALossEndsAnExchange) {
  for (const int lost : {0, 2}) {
    members_.clear();
    Form();
    members_[1]->SetStep(8);
    members_[lost].reset();
    const Status status = members_[1]->Exchange("never", "").status();
    EXPECT_THAT(status.message(), HasSubstr("; rank 1 is in step 8"));
    EXPECT_EQ(status.code(), StatusCode::kDeadline);
    EXPECT_THAT(status.message(), testing::StartsWith(std::format("rank {} (", lost)));
    EXPECT_EQ(members_[1]->Check().message(), status.message());
    EXPECT_EQ(members_[1]->Diagnose(Failed("reset by peer")).message(), status.message());
  }
}

TEST_F(GrpcMemberTest, AllHearWhyARankFailed) {
  Form();
  const auto leave = [](Member& member) {
    return member.Leave(member.rank() == 1 ? Failed("disk full") : Status());
  };
  for (const Verdict& verdict : OnAll(leave)) {
    EXPECT_THAT(verdict.status.message(), HasSubstr("disk full"));
    EXPECT_EQ(verdict.rank, 1);
    EXPECT_FALSE(verdict.is_loss);
  }
}

TEST_F(GrpcMemberTest, RefusesIntrudersAndCarriesOn) {
  Form();
  const auto refusal = [](MemberOptions options) {
    const Status status = (*CreateGrpcMember(std::move(options)))->Join();
    EXPECT_EQ(status.code(), StatusCode::kBadInput);
    return status.message();
  };
  EXPECT_THAT(refusal(Options(0)), HasSubstr("the port is in use"));
  EXPECT_THAT(refusal(Options(1)), HasSubstr("duplicate"));
  for (const char* token : {"secre", "secretsecret"}) {
    MemberOptions options = Options(1);
    options.security.token = token;
    EXPECT_THAT(refusal(options), HasSubstr("refuses this job token"));
  }
  EXPECT_THAT(OnAll([](Member& member) { return member.Leave({}).status.ok(); }),
              ElementsAre(true, true, true));
}

TEST_F(GrpcMemberTest, NeedsAToken) {
  MemberOptions options = Options(0);
  options.security.token.clear();
  EXPECT_EQ(CreateGrpcMember(options).status().code(), StatusCode::kBadInput);
}

TEST_F(GrpcMemberTest, GivesUpOnAnAbsentCoordinator) {
  MemberOptions options = Options(1);
  options.deadlines.connect = 200ms;
  EXPECT_THAT((*CreateGrpcMember(options))->Join().message(),
              testing::AllOf(HasSubstr("missing: rank 0"), HasSubstr("nothing listens there")));
}

}  // namespace
}  // namespace ingot::comm
