#include "runtime/generate/sampler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

namespace ingot::generate {
namespace {

std::vector<float> RandomLogits(size_t count, float deviation) {
  std::mt19937 random(count);
  std::normal_distribution<float> normal(-3, deviation);
  std::vector<float> logits(count);
  for (float& logit : logits) logit = normal(random);
  return logits;
}

// The textbook's way, by sorting.
std::vector<double> Probabilities(const std::vector<float>& logits, const Sampling& sampling) {
  std::vector<size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t i) { return logits[i]; });
  if (sampling.top_k > 0) order.resize(sampling.top_k);
  const auto weight = [&](size_t i) { return std::exp(logits[i] / sampling.temperature); };
  double all = 0;
  for (const size_t i : order) all += weight(i);
  std::vector<double> probabilities(logits.size());
  double kept = 0;
  for (const size_t i : order) {
    if (kept < sampling.top_p * all) kept += probabilities[i] = weight(i);
  }
  for (double& each : probabilities) each /= kept;
  return probabilities;
}

std::set<Token> Support(const std::vector<float>& logits, const Sampling& sampling) {
  Sampler sampler;
  std::set<Token> seen;
  for (int position = 0; position < 300; ++position) {
    seen.insert(*sampler.Sample(logits, sampling, {}, position));
  }
  return seen;
}

TEST(SamplerTest, GreedyTakesTheFirstMaximum) {
  for (const size_t count : {1, 7, 256, 257, 1000, 50257}) {
    std::vector<float> logits = RandomLogits(count, 0.5);
    logits.back() = std::ranges::max(logits);
    EXPECT_EQ(*Sampler().Sample(logits, {}, {}, 0),
              std::ranges::max_element(logits) - logits.begin());
  }
}

TEST(SamplerTest, DrawsFollowTheDistribution) {
  constexpr int kDraws = 40'000;
  const std::vector<float> logits = RandomLogits(1300, 2);
  for (const Sampling& sampling : std::vector<Sampling>{
           {1}, {0.5}, {3, 4}, {2, 100}, {1, 0, 0.8}, {4, 0, 0.05}, {2, 30, 0.6}}) {
    Sampler sampler;
    std::vector<double> counts(logits.size());
    for (int i = 0; i < kDraws; ++i) ++counts[*sampler.Sample(logits, sampling, {}, i)];
    const std::vector<double> probabilities = Probabilities(logits, sampling);
    for (size_t token = 0; token < logits.size(); ++token) {
      const double expected = probabilities[token] * kDraws;
      ASSERT_NEAR(counts[token], expected, expected > 0 ? 5 * std::sqrt(expected) + 3 : 0)
          << "token " << token << " at temperature " << sampling.temperature;
    }
  }
}

TEST(SamplerTest, TheSeedAndThePositionDecideADraw) {
  const std::vector<float> logits(5000);
  Sampler sampler;
  const auto draw = [&](uint64_t seed, int64_t position) {
    return *sampler.Sample(logits, {.temperature = 1, .seed = seed}, {}, position);
  };
  const Token first = draw(1, 2);
  EXPECT_NE(draw(2, 1), first);
  EXPECT_NE(draw(1, 3), first);
  EXPECT_EQ(draw(1, 2), first);
}

TEST(SamplerTest, ExtremeSettingsKeepToTheCandidates) {
  const std::vector<float> logits = {-INFINITY, 2, 3e38, -3e38, 3e38, -INFINITY};
  EXPECT_EQ(Support(logits, {1e-300}), (std::set<Token>{2, 4}));
  EXPECT_EQ(Support(logits, {1, 1}), (std::set<Token>{2, 4}));
  EXPECT_EQ(Support(logits, {1, 0, 1e-300}), (std::set<Token>{2, 4}));
  EXPECT_EQ(Support({-INFINITY, 1, -50, -INFINITY}, {1e300, 3}), (std::set<Token>{1, 2}));
}

TEST(SamplerTest, PenaltiesFollowTheirFormulas) {
  const auto greedy = [](const std::vector<float>& logits, const Sampling& sampling,
                         int64_t count) {
    return *Sampler().Sample(logits, sampling, {{0, count}}, 0);
  };
  EXPECT_EQ(greedy({4, 2.1}, {.repetition_penalty = 2}, 0), 1);
  EXPECT_EQ(greedy({4, 1.9}, {.repetition_penalty = 2}, 3), 0);
  EXPECT_EQ(greedy({-1, -1.9}, {.repetition_penalty = 2}, 0), 1);
  EXPECT_EQ(greedy({4, 3.5}, {.presence_penalty = 1, .frequency_penalty = 1}, 0), 0);
  EXPECT_EQ(greedy({4, 3.5}, {.presence_penalty = 1}, 1), 1);
  EXPECT_EQ(greedy({4, 2.5}, {.presence_penalty = 1}, 9), 0);
  EXPECT_EQ(greedy({4, 1.5}, {.frequency_penalty = 1}, 2), 0);
  EXPECT_EQ(greedy({4, 1.5}, {.frequency_penalty = 1}, 3), 1);
}

TEST(SamplerTest, LogitsThatAreNoDistributionAreAnError) {
  for (const float wrong : {NAN, -NAN, INFINITY}) {
    std::vector<float> logits = RandomLogits(1000, 1);
    logits[777] = wrong;
    const Status status = Sampler().Sample(logits, {}, {}, 5).status();
    EXPECT_TRUE(status.message().ends_with(std::isnan(wrong) ? "5 are NaN" : "5 are infinite"));
  }
  EXPECT_FALSE(Sampler().Sample(std::vector<float>(3, -INFINITY), {1}, {}, 0).ok());
}

}  // namespace
}  // namespace ingot::generate
