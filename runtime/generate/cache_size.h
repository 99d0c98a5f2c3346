// How many blocks the KV cache of an engine has.

#ifndef INGOT_RUNTIME_GENERATE_CACHE_SIZE_H_
#define INGOT_RUNTIME_GENERATE_CACHE_SIZE_H_

#include <cstdint>
#include <optional>

#include "base/status.h"
#include "formats/manifest/manifest.h"

namespace ingot::generate {

// As many as fit into `cache_memory`. If that is 0, they hold two sequences of the whole context,
// within 1 GiB to 8 GiB. But they are then no more than `max_sequences` can fill, and take at most
// half of the memory that is available.
Result<int64_t> CountBlocks(const manifest::Generation& model, uint64_t cache_memory,
                            int64_t max_sequences, std::optional<uint64_t> memory_available);

}  // namespace ingot::generate

#endif  // INGOT_RUNTIME_GENERATE_CACHE_SIZE_H_
