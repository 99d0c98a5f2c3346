// One request, as the scheduler sees it.

#ifndef INGOT_RUNTIME_GENERATE_SEQUENCE_H_
#define INGOT_RUNTIME_GENERATE_SEQUENCE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/generate/block_allocator.h"
#include "runtime/generate/sampler.h"
#include "runtime/generate/token.h"

namespace ingot::generate {

// The first four are ingot.h's INGOT_FINISH_*.
enum class Finish : uint8_t { kNone, kStop, kLength, kCancelled, kFailed };

struct Sequence {
  Sequence(std::span<const Token> prompt, const Sampling& sampling, int64_t max_length,
           std::vector<Token> stop_tokens);

  // Adds a generated token, which may finish the sequence.
  void Append(Token token);
  void Fail(const Status& cause);

  int64_t length() const { return std::ssize(tokens); }
  // Whether it has generated a token, and the KV cache has all that came before.
  bool is_decoding() const { return length() > prompt_tokens && computed == length() - 1; }

  const Sampling sampling;
  const int64_t prompt_tokens;
  const int64_t max_length;
  const std::vector<Token> stop_tokens;

  std::vector<Token> tokens;  // The prompt, and then the generated ones.
  TokenCounts counts;         // Kept only for penalties.
  Finish finish = Finish::kNone;
  Status error;
  bool has_started = false;
  int64_t cached_tokens = 0;  // Those of the prompt that it found in the KV cache.

  // Its part of the KV cache, which a preempted sequence loses.
  std::vector<BlockId> blocks;
  int64_t computed = 0;   // The tokens whose keys and values are there.
  int64_t published = 0;  // The tokens that `prefix` stands for.
  PrefixId prefix = kEmptyPrefix;
};

}  // namespace ingot::generate

#endif  // INGOT_RUNTIME_GENERATE_SEQUENCE_H_
