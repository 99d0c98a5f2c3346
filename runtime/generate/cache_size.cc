#include "runtime/generate/cache_size.h"

#include <algorithm>

#include "base/option.h"
#include "base/text/units.h"

namespace ingot::generate {
namespace {

// Old prefixes fill any cache in the end, so the default must not be all that there is.
constexpr int64_t kLeastDefaultBytes = int64_t{1} << 30;
constexpr int64_t kMostDefaultBytes = int64_t{8} << 30;

int64_t DefaultBlocks(const manifest::Generation& model, int64_t max_sequences,
                      std::optional<uint64_t> memory_available) {
  const int64_t most = kMostDefaultBytes / model.block_bytes;
  const int64_t for_one = std::min((model.context - 1) / model.block_tokens + 1, most);
  int64_t blocks = std::clamp(2 * for_one, kLeastDefaultBytes / model.block_bytes, most);
  blocks = std::min(blocks, max_sequences * for_one);
  if (memory_available) {
    blocks = std::min(blocks, static_cast<int64_t>(*memory_available / 2) / model.block_bytes);
  }
  return std::max<int64_t>(blocks, 1);
}

}  // namespace

Result<int64_t> CountBlocks(const manifest::Generation& model, uint64_t cache_memory,
                            int64_t max_sequences, std::optional<uint64_t> memory_available) {
  if (cache_memory == 0) return DefaultBlocks(model, max_sequences, memory_available);
  const auto refusal = [&](std::string_view limit, uint64_t bytes) {
    return BadInput("{} is {}, and {} is {}", Option("cache-memory"), FormatSize(cache_memory),
                    limit, FormatSize(bytes));
  };
  // The pool becomes resident only as it fills, and the kernel would end the process then.
  if (const uint64_t most = memory_available.value_or(INT64_MAX); cache_memory > most) {
    return refusal("the memory that is available", most);
  }
  const int64_t blocks = static_cast<int64_t>(cache_memory) / model.block_bytes;
  if (blocks == 0) return refusal("one block of this model's KV cache", model.block_bytes);
  return blocks;
}

}  // namespace ingot::generate
