// How a matmul or a convolution is cut up for the caches and the threads. No choice here
// changes a result: each sum adds its terms in order of depth.

#ifndef INGOT_COMPILER_CODEGEN_CPU_CONTRACTIONS_BLOCKING_H_
#define INGOT_COMPILER_CODEGEN_CPU_CONTRACTIONS_BLOCKING_H_

#include <vector>

#include "compiler/codegen/cpu/contractions/contraction.h"
#include "compiler/codegen/cpu/contractions/tile.h"

namespace ingot::cpu {

// The limits that tuning may change. A kernel's anchor carries any that are not these.
struct BlockingLimits {
  int64_t deepest_chunk = 1152;
  int64_t tallest_block = 256;
  int64_t tiles_per_task = 4;
  bool prefetches = true;

  static BlockingLimits Of(KernelOp kernel);
  void ImposeOn(KernelOp kernel) const;

  bool operator==(const BlockingLimits&) const = default;
};

struct Blocking {
  Blocking(const Contraction& product, const Tile& tile, const BlockingLimits& limits);

  Dim panels;
  // A chunk is some whole taps, or a part of one.
  int64_t chunk_depth;
  int64_t chunk_taps;
  Dim depth_chunks;  // For each tap.
  Dim chunks;
  // Whether each chunk is summed on its own, and then added to those before it. One running sum
  // over a great depth would drift.
  bool sums_chunks_apart;
  int64_t most_block_tiles;
  Dim block_tiles;
  Dim task_tiles;
  Shape tasks;  // Batches, blocks, panels, and tasks in each.
  // Whether a block fetches the next chunk of the right-hand side as it goes through this one.
  bool prefetches;

  bool operator==(const Blocking&) const = default;
};

// Limits that are worth timing: each differs from the usual in one number, and in the blocking.
std::vector<BlockingLimits> OtherLimitsFor(KernelOp kernel, const Target& target);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_CONTRACTIONS_BLOCKING_H_
