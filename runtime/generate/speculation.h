// Guesses how a sequence goes on, from how it went on before. This is n-gram speculation, also
// called prompt lookup. It pays where an answer quotes its prompt, as in editing or summarising.
//
// The model checks all guesses in one call. A guess counts only if the sampler draws that very
// token, so speculation changes no result.

#ifndef INGOT_RUNTIME_GENERATE_SPECULATION_H_
#define INGOT_RUNTIME_GENERATE_SPECULATION_H_

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/generate/token.h"

namespace ingot::generate {

// Finds the longest n-gram that ends `tokens` and also occurs earlier, and returns what followed
// it the last time: at most `most` tokens, and fewer than n, since a short match is weak evidence.
// For 1 2 3 4 5 1 2 3, it gives 4 5.
std::vector<Token> Draft(std::span<const Token> tokens, int64_t most);

}  // namespace ingot::generate

#endif  // INGOT_RUNTIME_GENERATE_SPECULATION_H_
