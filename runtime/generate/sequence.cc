#include "runtime/generate/sequence.h"

#include <algorithm>
#include <utility>

namespace ingot::generate {

Sequence::Sequence(std::span<const Token> prompt, const Sampling& sampling, int64_t max_length,
                   std::vector<Token> stop_tokens)
    : sampling(sampling),
      prompt_tokens(std::ssize(prompt)),
      max_length(max_length),
      stop_tokens(std::move(stop_tokens)),
      tokens(prompt.begin(), prompt.end()) {
  if (!sampling.has_penalties()) return;
  for (const Token token : prompt) counts[token] = 0;
}

void Sequence::Append(Token token) {
  tokens.push_back(token);
  if (sampling.has_penalties()) ++counts[token];
  if (length() == max_length) finish = Finish::kLength;
  if (std::ranges::count(stop_tokens, token) > 0) finish = Finish::kStop;
}

void Sequence::Fail(const Status& cause) {
  finish = Finish::kFailed;
  error = cause;
}

}  // namespace ingot::generate
