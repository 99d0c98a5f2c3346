// The inputs and outputs of a decoder, under the names that exporters give them.

#ifndef INGOT_COMPILER_GENERATION_PORTS_H_
#define INGOT_COMPILER_GENERATION_PORTS_H_

#include "base/status.h"
#include "compiler/frontend/declaration.h"
#include "compiler/frontend/import_options.h"

namespace ingot {

inline constexpr std::string_view kLogitsOutput = "logits";

// Each input such as "past_key_values.0.key", with its output "present.0.key".
std::vector<StatePattern> FindCachePairs(const Declaration& model);

// Completes `options`, so that the graph takes only a token and the caches, which hold fewer than
// `context` positions. Gives the symbols of the caches' lengths.
Result<std::vector<std::string>> FixOneToken(const Declaration& model, int64_t context,
                                             ImportOptions& options);

}  // namespace ingot

#endif  // INGOT_COMPILER_GENERATION_PORTS_H_
