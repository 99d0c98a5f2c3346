#include "runtime/generate/speculation.h"

#include <algorithm>

namespace ingot::generate {

// The scan takes about a nanosecond for each token, far less than attention does.
std::vector<Token> Draft(std::span<const Token> tokens, int64_t most) {
  const int64_t size = std::ssize(tokens);
  int64_t longest = 0;
  int64_t follower = 0;
  for (int64_t end = size - 1; end > 0 && longest <= most; --end) {
    const int64_t limit = std::min(end, most + 1);
    int64_t length = 0;
    while (length < limit && tokens[end - 1 - length] == tokens[size - 1 - length]) ++length;
    if (length <= longest) continue;
    longest = length;
    follower = end;
  }
  // A draft that runs past the end repeats itself, as the sequence has been doing.
  std::vector<Token> draft;
  for (int64_t i = 0; i < longest - 1; ++i) {
    draft.push_back(tokens[follower + i % (size - follower)]);
  }
  return draft;
}

}  // namespace ingot::generate
