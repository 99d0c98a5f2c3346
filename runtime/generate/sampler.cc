#include "runtime/generate/sampler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "base/hash.h"

// The library is built for any processor of its architecture, and these loops need wide vectors.
// The loader chooses among the clones before a sanitizer has started, which would crash.
#if defined(__x86_64__) && !__has_feature(thread_sanitizer) && !__has_feature(address_sanitizer)
#define INGOT_WIDE_VECTORS [[gnu::target_clones("default", "avx2", "avx512f")]]
#else
#define INGOT_WIDE_VECTORS
#endif

namespace ingot::generate {
namespace {

constexpr size_t kChunk = 256;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr double kGreatestFloat = std::numeric_limits<float>::max();

// A million tokens of the weight 2^-44 together count for less than a float's rounding error.
constexpr float kLeastExponent = -44;

// Turns a float's bits into an integer that has the same order, and back.
int32_t FlipNegative(int32_t bits) { return bits ^ ((bits >> 31) & INT32_MAX); }

// NaN if any is. Unlike a maximum of floats, one of integers is free to use vectors.
INGOT_WIDE_VECTORS float MaximumOf(std::span<const float> logits) {
  int32_t greatest = INT32_MIN;
  for (const float logit : logits) {
    greatest = std::max(
        greatest, std::isnan(logit) ? INT32_MAX : FlipNegative(std::bit_cast<int32_t>(logit)));
  }
  return std::bit_cast<float>(FlipNegative(greatest));
}

// 2^x for x up to 0, within 4e-6 of its value. The fraction's power is a Taylor series.
[[gnu::always_inline]] inline float Exp2(float x) {
  x = std::max(-126.F, x);
  const auto whole = static_cast<int32_t>(x - 0.5F);
  const float y = (x - static_cast<float>(whole)) * std::numbers::ln2_v<float>;
  const float series =
      1 + y * (1 + y * (1.F / 2 + y * (1.F / 6 + y * (1.F / 24 + y * (1.F / 120)))));
  return series * std::bit_cast<float>((whole + 127) << 23);
}

INGOT_WIDE_VECTORS float WeightOf(std::span<const float> logits, float maximum, float scale,
                                  float floor) {
  float sum = 0;
  for (const float logit : logits) {
    const float weight = Exp2((logit - maximum) * scale);
    {
#pragma clang fp reassociate(on)
      sum += logit >= floor ? weight : 0;
    }
  }
  return sum;
}

// Uniform in [0, 1).
double Uniform(uint64_t seed, uint64_t position, uint64_t attempt) {
  const std::array words = {seed, position, attempt};
  return static_cast<double>(Hash(std::as_bytes(std::span(words))).low >> 11) * 0x1p-53;
}

// Drops all but the `k` greatest values, and returns the least of those.
float KeepGreatest(std::vector<float>& values, size_t k) {
  std::ranges::nth_element(values, values.begin() + static_cast<int64_t>(k) - 1, std::greater());
  values.resize(k);
  return values.back();
}

}  // namespace

Status Sampling::Check() const {
  if (!std::isfinite(temperature) || temperature < 0) {
    return BadInput("temperature is a number from 0 up, not {}", temperature);
  }
  if (top_k < 0) return BadInput("top_k is a number of tokens, or 0 for all, not {}", top_k);
  if (std::isnan(top_p) || top_p <= 0 || top_p > 1) {
    return BadInput("top_p is a number above 0 and up to 1, not {}", top_p);
  }
  if (!std::isfinite(presence_penalty) || !std::isfinite(frequency_penalty)) {
    return BadInput("presence_penalty and frequency_penalty are finite numbers, not {} and {}",
                    presence_penalty, frequency_penalty);
  }
  if (!std::isfinite(repetition_penalty) || repetition_penalty <= 0) {
    return BadInput("repetition_penalty is a number above 0, not {}", repetition_penalty);
  }
  return {};
}

Result<Token> Sampler::Sample(std::span<const float> logits, const Sampling& sampling,
                              const TokenCounts& counts, int64_t position) {
  logits_ = sampling.has_penalties() ? Penalize(logits, sampling, counts) : logits;
  maximum_ = FindMaxima();
  if (!std::isfinite(maximum_)) {
    return Failed("the model's logits for the token at position {} are {}", position,
                  std::isnan(maximum_) ? "NaN" : "infinite");
  }
  if (sampling.temperature == 0) return FirstOfMaximum();

  scale_ = static_cast<float>(std::min(std::numbers::log2e / sampling.temperature, kGreatestFloat));
  floor_ = std::max(maximum_ + kLeastExponent / scale_, std::numeric_limits<float>::lowest());
  if (sampling.top_k > 0 && sampling.top_k < std::ssize(logits_)) {
    floor_ = std::max(floor_, KthGreatest(sampling.top_k));
  }
  return DrawFromNucleus(sampling, position);
}

std::span<const float> Sampler::Penalize(std::span<const float> logits, const Sampling& sampling,
                                         const TokenCounts& counts) {
  penalized_.assign(logits.begin(), logits.end());
  for (const auto [token, count] : counts) {
    double logit = logits[token];
    if (!std::isfinite(logit)) continue;
    logit = logit > 0 ? logit / sampling.repetition_penalty : logit * sampling.repetition_penalty;
    if (count > 0) {
      logit -= sampling.presence_penalty + sampling.frequency_penalty * static_cast<double>(count);
    }
    penalized_[token] = static_cast<float>(std::clamp(logit, -kGreatestFloat, kGreatestFloat));
  }
  return penalized_;
}

std::span<const float> Sampler::Chunk(size_t index) const {
  return logits_.subspan(index * kChunk, std::min(kChunk, logits_.size() - index * kChunk));
}

float Sampler::FindMaxima() {
  maxima_.resize((logits_.size() + kChunk - 1) / kChunk);
  for (size_t i = 0; i < maxima_.size(); ++i) maxima_[i] = MaximumOf(Chunk(i));
  return MaximumOf(maxima_);
}

Token Sampler::FirstOfMaximum() const {
  const size_t index = std::ranges::find(maxima_, maximum_) - maxima_.begin();
  return &*std::ranges::find(Chunk(index), maximum_) - logits_.data();
}

float Sampler::KthGreatest(size_t k) {
  // At least k logits reach the kth greatest of the maxima.
  greatest_ = maxima_;
  float bound = k <= greatest_.size() ? KeepGreatest(greatest_, k) : -kInfinity;
  greatest_.clear();
  for (size_t i = 0; i < maxima_.size(); ++i) {
    if (maxima_[i] <= bound) continue;
    for (const float logit : Chunk(i)) {
      if (logit > bound) greatest_.push_back(logit);
    }
    if (greatest_.size() >= 2 * k) bound = KeepGreatest(greatest_, k);
  }
  return greatest_.size() < k ? bound : KeepGreatest(greatest_, k);
}

// A token is in the nucleus if those that are likelier weigh less than top_p together. If a draw
// falls outside it, the next is from those likelier tokens, which still include the whole nucleus.
Token Sampler::DrawFromNucleus(const Sampling& sampling, int64_t position) {
  double weight = Weigh();
  const double nucleus = sampling.top_p * weight;
  for (uint64_t attempt = 0;; ++attempt) {
    const Token token = Find(weight * Uniform(sampling.seed, position, attempt));
    if (sampling.top_p == 1) return token;
    floor_ = std::nextafter(logits_[token], kInfinity);
    weight = Weigh();
    if (weight < nucleus) return token;
  }
}

double Sampler::Weigh() {
  weights_.resize(maxima_.size());
  double sum = 0;
  for (size_t i = 0; i < maxima_.size(); ++i) {
    weights_[i] = maxima_[i] >= floor_ ? WeightOf(Chunk(i), maximum_, scale_, floor_) : 0;
    sum += weights_[i];
  }
  return sum;
}

// If rounding leaves some of the target, each loop ends on its last candidate.
Token Sampler::Find(double target) const {
  size_t index = 0;
  for (size_t i = 0; i < weights_.size() && target >= 0; ++i) {
    if (weights_[i] == 0) continue;
    index = i;
    target -= weights_[i];
  }
  target += weights_[index];
  Token token = 0;
  for (const float& logit : Chunk(index)) {
    if (logit < floor_) continue;
    token = &logit - logits_.data();
    target -= Exp2((logit - maximum_) * scale_);
    if (target < 0) break;
  }
  return token;
}

}  // namespace ingot::generate
