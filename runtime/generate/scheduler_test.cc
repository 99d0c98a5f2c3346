#include "runtime/generate/scheduler.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "runtime/testing/fake_decoder.h"

namespace ingot::generate {
namespace {

using Tokens = std::vector<Token>;

Tokens Counting(int64_t count, Token first = 0) {
  Tokens tokens;
  for (int64_t i = 0; i < count; ++i) tokens.push_back((first + i) % 10);
  return tokens;
}

// Generates with no cache and no company.
Sequence Alone(const Sequence& like) {
  Sequence sequence(std::span(like.tokens).first(like.prompt_tokens), like.sampling,
                    like.max_length, like.stop_tokens);
  Sampler sampler;
  while (sequence.finish == Finish::kNone) {
    const Result<Token> token =
        sampler.Sample(FakeDecoder::LogitsAfter(sequence.tokens), sequence.sampling,
                       sequence.counts, sequence.length());
    token.ok() ? sequence.Append(*token) : sequence.Fail(token.status());
  }
  return sequence;
}

struct Rig {
  explicit Rig(const SchedulerOptions& options,
               const manifest::Generation& model = FakeDecoder::Describe())
      : model(model), scheduler(this->model, options) {}

  Sequence& Add(const Tokens& prompt, int64_t max_tokens, const Sampling& sampling = {},
                const Tokens& stops = {}) {
    scheduler.Add(sequences.emplace_back(prompt, sampling, std::ssize(prompt) + max_tokens, stops));
    return sequences.back();
  }
  void Step() { scheduler.Step(decoder); }
  void Drain() {
    while (!scheduler.is_idle()) Step();
  }

  manifest::Generation model;
  FakeDecoder decoder{model};
  Scheduler scheduler;
  std::deque<Sequence> sequences;
};

TEST(SchedulerTest, DecodingGoesOnWhileAPromptIsReadInChunks) {
  Rig rig({.blocks = 100, .chunk_tokens = 8});
  const Sequence& decoding = rig.Add({7}, 5);
  rig.Step();
  rig.Add(Counting(20), 1);
  rig.Drain();
  EXPECT_EQ(rig.decoder.tokens_by_call, (Tokens{1, 9, 9, 5, 1}));
  EXPECT_EQ(decoding.tokens, Alone(decoding).tokens);
}

TEST(SchedulerTest, RequestsThatArriveTogetherComputeTheirPrefixOnce) {
  Rig rig({.blocks = 100});
  for (int i = 0; i < 3; ++i) rig.Add(Counting(18), 1);
  const Sequence& whole_blocks = rig.Add(Counting(16), 1);
  rig.Drain();
  EXPECT_EQ(rig.decoder.tokens_by_call, (Tokens{18 + 2 + 2 + 4}));
  EXPECT_EQ(whole_blocks.cached_tokens, 12);
}

TEST(SchedulerTest, SequencesThatJustFitTheCacheRunTogether) {
  Rig rig({.blocks = 3});
  for (const Token first : {1, 2, 3}) rig.Add({first}, 3);
  rig.Drain();
  EXPECT_EQ(rig.decoder.tokens_by_call, (Tokens{3, 3, 3}));
}

TEST(SchedulerTest, TheNextTurnReusesTheAnswerToo) {
  Rig rig({.blocks = 100});
  const Sequence& first = rig.Add(Counting(3), 10);
  rig.Drain();
  const Sequence& second = rig.Add(first.tokens, 1);
  rig.Drain();
  EXPECT_EQ(second.cached_tokens, 12);
}

TEST(SchedulerTest, AFailedCallLeavesNoPrefixBehind) {
  Rig rig({.blocks = 100, .max_sequences = 1});
  const Sequence& failed = rig.Add(Counting(9), 3);
  const Sequence& next = rig.Add(Counting(9), 3);
  rig.decoder.before_call = [](Poller*) { return Failed("out of memory"); };
  rig.Step();
  rig.decoder.before_call = nullptr;
  rig.Drain();
  EXPECT_EQ(failed.error.message(), "out of memory");
  EXPECT_EQ(next.cached_tokens, 0);
  EXPECT_EQ(next.tokens, Alone(next).tokens);
}

// Arrivals, cancellations and failures at random, on a cache that is too small.
class RandomLoad {
 public:
  explicit RandomLoad(int seed) : random_(seed) {}

  Statistics Check() {
    const SchedulerOptions options = {.blocks = From(4, 40),
                                      .max_sequences = From(1, 8),
                                      .chunk_tokens = From(1, 30),
                                      .speculation = From(0, 1) * From(1, 6)};
    Rig rig(options, FakeDecoder::Describe(From(1, 6), From(1, 3)));
    const int64_t context = std::min(options.blocks * rig.model.block_tokens, rig.model.context);
    rig.decoder.before_call = [&](Poller*) { return From(0, 99) == 0 ? Failed("lost") : Status(); };
    while (rig.sequences.size() < 20 || !rig.scheduler.is_idle()) {
      while (rig.sequences.size() < 20 && From(0, 2) == 0) Arrive(rig, context);
      if (!rig.sequences.empty() && From(0, 30) == 0) rig.scheduler.Cancel(Any(rig));
      if (!rig.scheduler.is_idle()) rig.Step();
      EXPECT_LE(rig.scheduler.statistics().running, options.max_sequences);
    }
    for (const Sequence& sequence : rig.sequences) CheckAgainstAlone(sequence);
    EXPECT_EQ(rig.scheduler.statistics().used_blocks, 0);
    return rig.scheduler.statistics();
  }

 private:
  int64_t From(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % (most - least + 1));
  }
  Sequence& Any(Rig& rig) { return rig.sequences[From(0, std::ssize(rig.sequences) - 1)]; }

  void Arrive(Rig& rig, int64_t context) {
    Tokens prompt = rig.sequences.empty() ? Tokens() : Any(rig).tokens;
    prompt.resize(std::min(From(0, std::ssize(prompt)), context - 2));
    const int64_t length =
        From(std::ssize(prompt) + 1, std::min(std::ssize(prompt) + 9, context - 1));
    while (std::ssize(prompt) < length) prompt.push_back(From(0, FakeDecoder::kNanToken));
    const Sampling sampling = {.temperature = static_cast<double>(From(0, 2)) / 2,
                               .top_k = From(0, 5),
                               .top_p = From(0, 1) == 0 ? 1 : 0.8,
                               .frequency_penalty = From(0, 3) == 0 ? 0.1 : 0,
                               .seed = random_()};
    rig.Add(prompt, From(1, context - length), sampling, {From(4, FakeDecoder::kEndToken)});
  }

  static void CheckAgainstAlone(const Sequence& sequence) {
    Sequence alone = Alone(sequence);
    if (sequence.finish == Finish::kCancelled || sequence.error.message() == "lost") {
      alone.tokens.resize(sequence.tokens.size());
    } else {
      EXPECT_EQ(sequence.finish, alone.finish);
      EXPECT_EQ(sequence.error.message(), alone.error.message());
    }
    EXPECT_EQ(sequence.tokens, alone.tokens);
  }

  std::mt19937 random_;
};

TEST(SchedulerTest, EachSequenceGetsWhatItWouldAlone) {
  Statistics all;
  for (int seed = 0; seed < 500 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const Statistics one = RandomLoad(seed).Check();
    all.preemptions += one.preemptions;
    all.cached_tokens += one.cached_tokens;
    all.drafted_tokens += one.drafted_tokens;
    all.accepted_tokens += one.accepted_tokens;
  }
  EXPECT_GT(all.preemptions, 500);
  EXPECT_GT(all.cached_tokens, 500);
  EXPECT_GT(all.accepted_tokens, 500);
  EXPECT_GT(all.drafted_tokens, all.accepted_tokens + 500);
}

}  // namespace
}  // namespace ingot::generate
