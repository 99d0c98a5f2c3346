// How much memory an entry point takes on one device.

#ifndef INGOT_FORMATS_MANIFEST_MEMORY_USE_H_
#define INGOT_FORMATS_MANIFEST_MEMORY_USE_H_

#include <cstdint>
#include <optional>
#include <span>

#include "base/shapes/mesh.h"
#include "formats/manifest/manifest.h"

namespace ingot {

// In bytes. Sums saturate.
struct MemoryUse {
  uint64_t weights = 0;
  uint64_t optimizer = 0;  // Its state, and the sums of gradients.
  uint64_t arena = 0;
  uint64_t variables = 0;  // States, and what branches and loops carry.

  uint64_t total() const;
};

// For the rank that `symbols` gives the rank symbol, or for rank 0, whose shares are the largest,
// if there is no such symbol. Parameters count if the entry point uses any of their role, since the
// runtime allocates those together.
MemoryUse MemoryOf(const manifest::EntryPoint& entry,
                   const std::optional<manifest::Training>& training, const Mesh& mesh,
                   std::span<const int64_t> symbols);

}  // namespace ingot

#endif  // INGOT_FORMATS_MANIFEST_MEMORY_USE_H_
