// The inputs of one call of a generation bundle, as generation_abi.h lays them out.

#ifndef INGOT_RUNTIME_GENERATE_BATCH_H_
#define INGOT_RUNTIME_GENERATE_BATCH_H_

#include <cstdint>
#include <span>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "runtime/generate/block_allocator.h"
#include "runtime/generate/token.h"
#include "runtime/job/sessions/session.h"

namespace ingot::generate {

class Batch {
 public:
  Batch(const manifest::Generation& model, int64_t blocks) : model_(model), blocks_(blocks) {}

  // Adds the tokens of one sequence from `position` on, and asks for the logits of the last
  // `wanted` of them.
  void Add(std::span<const Token> tokens, int64_t position, std::span<const BlockId> blocks,
           int64_t wanted);

  // Makes the call, and empties the batch. The logits hold until the session's next call.
  Result<std::span<const float>> Run(job::Session& session);

 private:
  const manifest::Generation& model_;
  int64_t blocks_;

  std::vector<Token> tokens_;
  std::vector<int64_t> positions_;
  std::vector<int64_t> table_starts_;
  std::vector<BlockId> block_table_;
  std::vector<int64_t> wanted_;
};

}  // namespace ingot::generate

#endif  // INGOT_RUNTIME_GENERATE_BATCH_H_
