#include "runtime/generate/engine.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cmath>
#include <thread>

#include "base/option.h"
#include "runtime/testing/fake_decoder.h"

namespace ingot::generate {
namespace {

using Tokens = std::vector<Token>;

constexpr Seconds kForever(INFINITY);

class EngineTest : public testing::Test {
 protected:
  void Start(int64_t blocks = 100, int64_t max_requests = 0) {
    auto decoder = std::make_unique<FakeDecoder>(FakeDecoder::Describe());
    decoder->before_call = [this](Poller* poller) {
      for (; is_held_; std::this_thread::yield()) INGOT_RETURN_IF_ERROR(poller->Poll());
      return Status();
    };
    engine_ = *Engine::Start(FakeDecoder::Describe(), std::move(decoder), {blocks}, max_requests);
  }

  RequestQueue& queue() { return engine_->queue(); }

  std::shared_ptr<Request> Submit(const Tokens& prompt, uint64_t tag = 0) {
    return *engine_->Submit(prompt, {.max_tokens = 20, .ignore_eos = true, .tag = tag});
  }

  Result<std::pair<Tokens, Finish>> Await(Request& request) {
    queue().Wait(request, INT64_MAX, kForever);
    Tokens tokens(100);
    INGOT_ASSIGN_OR_RETURN(const Progress progress, queue().Read(request, tokens));
    tokens.resize(progress.tokens);
    return std::pair(tokens, progress.finish);
  }

  std::string Refusal(const Tokens& prompt, const RequestOptions& options = {}) {
    return SpellOptions(engine_->Submit(prompt, options).status().message());
  }

  std::atomic<bool> is_held_ = false;  // Keeps the engine within its next call.
  std::unique_ptr<Engine> engine_;
};

TEST_F(EngineTest, ThreadsGetWhatTheyWouldAlone) {
  Start(/*blocks=*/12);
  std::vector<Tokens> alone;
  for (Token i = 0; i < 8; ++i) alone.push_back(Await(*Submit({i, 1, 2}))->first);
  std::vector<std::jthread> threads;
  for (Token i = 0; i < 8; ++i) {
    threads.emplace_back([&, i] {
      for (int round = 0; round < 50; ++round) {
        const auto request = Submit({i, 1, 2});
        queue().Drop(*Submit({3}, /*tag=*/1));
        EXPECT_EQ(*Await(*request), std::pair(alone[i], Finish::kLength));
      }
    });
  }
}

TEST_F(EngineTest, AnEndTokenOrTheContextFinishesARequest) {
  Start(/*blocks=*/25);
  const Sampling hot = {.temperature = 9};
  const auto [ended, finish] = *Await(**engine_->Submit(Tokens{1}, {hot}));
  EXPECT_EQ(finish, Finish::kStop);
  EXPECT_EQ(ended.back(), FakeDecoder::kEndToken);
  const auto whole = *Await(**engine_->Submit(Tokens{1}, {hot, 1000, {}, /*ignore_eos=*/true}));
  EXPECT_EQ(whole.first.size(), 99);
  EXPECT_EQ(whole.second, Finish::kLength);
}

TEST_F(EngineTest, NanFailsOnlyItsOwnRequest) {
  Start();
  is_held_ = true;
  const std::array requests = {Submit({1}), Submit({FakeDecoder::kNanToken}), Submit({1})};
  is_held_ = false;
  EXPECT_TRUE(Await(*requests[1]).status().message().ends_with("are NaN"));
  EXPECT_EQ(*Await(*requests[0]), *Await(*requests[2]));
}

TEST_F(EngineTest, CancellingFreesAPlaceInTheQueueAtOnce) {
  Start(/*blocks=*/100, /*max_requests=*/2);
  is_held_ = true;
  const std::array requests = {Submit({1}, /*tag=*/5), Submit({2})};
  EXPECT_EQ(Submit({3}), nullptr);
  EXPECT_FALSE(queue().Wait(*requests[0], 1, Seconds(0)));
  queue().Cancel(*requests[0]);
  EXPECT_EQ(Await(*requests[0])->second, Finish::kCancelled);
  const auto third = Submit({3}, /*tag=*/6);

  std::array<uint64_t, 4> tags{};
  ASSERT_EQ(queue().Poll(tags, kForever), 1);
  EXPECT_EQ(tags[0], 5);
  is_held_ = false;
  ASSERT_EQ(queue().Poll(tags, kForever), 1);
  EXPECT_EQ(tags[0], 6);
  EXPECT_EQ(Await(*third)->second, Finish::kLength);
  EXPECT_EQ(queue().statistics().used_blocks, 0);
}

TEST_F(EngineTest, ClosingInterruptsTheCall) {
  Start();
  is_held_ = true;
  const auto request = Submit({1});
  engine_->Close();
  EXPECT_EQ(Await(*request)->second, Finish::kCancelled);
  EXPECT_EQ(Refusal({1}), "the generator is closed");
}

TEST_F(EngineTest, BadRequestsAreRefused) {
  Start(/*blocks=*/10);
  EXPECT_EQ(Refusal({}), "the prompt has no tokens");
  EXPECT_TRUE(Refusal(Tokens(100)).starts_with("the prompt has 100 tokens, and the model's"));
  EXPECT_TRUE(
      Refusal(Tokens(40)).ends_with("40 tokens, the answer included; raise --cache-memory"));
  EXPECT_TRUE(Refusal({12}).starts_with("the prompt token 12 is outside"));
  EXPECT_TRUE(
      Refusal({1}, {.stop_tokens = Tokens{-1}}).starts_with("the stop token -1 is outside"));
  EXPECT_TRUE(Refusal({1}, {{.temperature = NAN}}).starts_with("temperature"));
}

}  // namespace
}  // namespace ingot::generate
