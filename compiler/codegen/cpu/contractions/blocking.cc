#include "compiler/codegen/cpu/contractions/blocking.h"

#include "compiler/codegen/kernel_source.h"
#include "ops/reads.h"

namespace ingot::cpu {
namespace {

// The most of the left-hand side that a block may hold for one chunk, for each 256 rows allowed.
constexpr int64_t kBlockBytes = 512 << 10;
// A right-hand side up to this size is soon read, and then stays in the cache.
constexpr int64_t kLargestResident = 64 << 10;
constexpr int64_t kLongestRunningSum = 1 << 13;

// Cuts `total` into the fewest equal parts of at most `most`, and gives their size.
Dim EvenPart(const Dim& total, int64_t most) {
  return total.is_constant() ? Max(CeilDiv(total, CeilDiv(total, most)), 1) : most;
}

}  // namespace

BlockingLimits BlockingLimits::Of(KernelOp kernel) {
  const BlockingAttr given = kBlockingAttribute.Of(AnchorsOf(kernel).front());
  if (!given) return {};
  const auto within = [](int64_t value, int64_t least) {
    return std::clamp<int64_t>(value, least, 1 << 16);
  };
  return {within(given.getDepth(), 16), within(given.getRows(), 1), within(given.getTiles(), 1),
          given.getPrefetch()};
}

void BlockingLimits::ImposeOn(KernelOp kernel) const {
  mlir::Operation* anchor = AnchorsOf(kernel).front();
  anchor->removeAttr(kBlockingAttribute.name);
  if (*this == BlockingLimits()) return;
  kBlockingAttribute.Set(anchor, BlockingAttr::get(kernel.getContext(), deepest_chunk,
                                                   tallest_block, tiles_per_task, prefetches));
}

Blocking::Blocking(const Contraction& product, const Tile& tile, const BlockingLimits& limits)
    : panels(CeilDiv(product.columns, tile.width())) {
  sums_chunks_apart = !IsKnownAtMost(product.depth * product.taps, kLongestRunningSum);
  // Such chunks decide how a result rounds, so tuning has no say in them.
  const int64_t deepest = (sums_chunks_apart ? BlockingLimits() : limits).deepest_chunk;
  chunk_depth =
      Min(CeilDiv(EvenPart(product.depth, deepest), 16) * 16, Max(product.depth.range().max, 1))
          .constant();
  depth_chunks = Max(CeilDiv(product.depth, chunk_depth), 1);
  const int64_t most_taps = std::max<int64_t>(deepest / chunk_depth, 1);
  chunk_taps = depth_chunks == 1 ? EvenPart(product.taps, most_taps).constant() : 1;
  chunks = Max(CeilDiv(product.taps, chunk_taps), 1) * depth_chunks;

  const int64_t block_bytes = kBlockBytes * limits.tallest_block / 256;
  const int64_t block_rows =
      std::min(block_bytes / (chunk_depth * ByteSize(tile.type)), limits.tallest_block);
  // If the whole right-hand side stays in the cache, short blocks go through memory in order.
  const bool is_resident = IsKnownAtMost(BytesOf(product.packed()), kLargestResident);
  prefetches = limits.prefetches && !is_resident;
  most_block_tiles =
      is_resident ? limits.tiles_per_task : std::max<int64_t>(block_rows / tile.rows, 1);
  const Dim tiles = CeilDiv(product.rows, tile.rows);
  if (tiles.is_constant()) most_block_tiles = Min(most_block_tiles, Max(tiles, 1)).constant();
  const Dim blocks = CeilDiv(tiles, most_block_tiles);
  block_tiles = Min(CeilDiv(tiles, blocks), most_block_tiles);
  // Between chunks a task's sums wait in scratch memory, so that it must be the whole block.
  const bool splits_blocks = chunks == 1;
  task_tiles = splits_blocks ? EvenPart(block_tiles, limits.tiles_per_task) : block_tiles;
  tasks = {product.batches, blocks, panels, splits_blocks ? CeilDiv(block_tiles, task_tiles) : 1};
}

std::vector<BlockingLimits> OtherLimitsFor(KernelOp kernel, const Target& target) {
  if (!Contraction::IsAnchorOf(kernel) || DemandOf(kernel)) return {};
  const Contraction product(AnchorsOf(kernel).front());
  if (product.AmxStep(target)) return {};
  const Tile tile = product.TileFor(target);
  std::vector<Blocking> seen = {{product, tile, {}}};
  std::vector<BlockingLimits> others;
  for (const BlockingLimits& limits : std::initializer_list<BlockingLimits>{
           {.deepest_chunk = 96},
           {.deepest_chunk = 384},
           {.deepest_chunk = 4608},
           {.tallest_block = 24},
           {.tallest_block = 96},
           {.tallest_block = 1024},
           {.tiles_per_task = 16},
           {.prefetches = false},
       }) {
    const Blocking blocking(product, tile, limits);
    if (llvm::is_contained(seen, blocking)) continue;
    seen.push_back(blocking);
    others.push_back(limits);
  }
  return others;
}

}  // namespace ingot::cpu
