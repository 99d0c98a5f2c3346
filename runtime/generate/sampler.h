// Chooses a token from its logits.
//
// The rules apply in the order that transformers has: penalties, temperature, top-k and top-p.
// Nothing is sorted. One pass finds the maximum of each chunk of the logits, and later passes skip
// the chunks in which no token is still a candidate.

#ifndef INGOT_RUNTIME_GENERATE_SAMPLER_H_
#define INGOT_RUNTIME_GENERATE_SAMPLER_H_

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/status.h"
#include "runtime/generate/token.h"

namespace ingot::generate {

// ingot.h describes each.
struct Sampling {
  double temperature = 0;
  int64_t top_k = 0;
  double top_p = 1;
  double presence_penalty = 0;
  double frequency_penalty = 0;
  double repetition_penalty = 1;
  uint64_t seed = 0;

  Status Check() const;
  bool has_penalties() const {
    return presence_penalty != 0 || frequency_penalty != 0 || repetition_penalty != 1;
  }
};

// For each token of a sequence, how often it was generated. One that is only in the prompt has 0.
using TokenCounts = std::unordered_map<Token, int64_t>;

// It keeps only scratch memory, so one serves all sequences.
class Sampler {
 public:
  // The random draw depends on nothing but the seed and `position`. Logits of minus infinity rule
  // tokens out, and a NaN is an error.
  Result<Token> Sample(std::span<const float> logits, const Sampling& sampling,
                       const TokenCounts& counts, int64_t position);

 private:
  std::span<const float> Penalize(std::span<const float> logits, const Sampling& sampling,
                                  const TokenCounts& counts);
  std::span<const float> Chunk(size_t index) const;
  // Fills `maxima_`, and returns the greatest of them, or NaN.
  float FindMaxima();
  Token FirstOfMaximum() const;
  float KthGreatest(size_t k);
  Token DrawFromNucleus(const Sampling& sampling, int64_t position);
  // Fills `weights_` with each chunk's weight from `floor_` up, and returns their sum.
  double Weigh();
  // The token at which the running sum of the weights passes `target`.
  Token Find(double target) const;

  // These describe the present draw. A candidate's weight is 2^((logit - maximum_) * scale_).
  std::span<const float> logits_;
  float maximum_ = 0;
  float scale_ = 0;
  float floor_ = 0;  // The least logit of a candidate.

  std::vector<float> maxima_;  // By chunk, as the next is.
  std::vector<float> weights_;
  std::vector<float> penalized_;
  std::vector<float> greatest_;
};

}  // namespace ingot::generate

#endif  // INGOT_RUNTIME_GENERATE_SAMPLER_H_
