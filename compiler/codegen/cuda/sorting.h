// The plan of a merge sort by device/sorting.cuh, for sorts and for scatters.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_SORTING_H_
#define INGOT_COMPILER_CODEGEN_CUDA_SORTING_H_

#include <string>

#include "compiler/codegen/cuda/code.h"
#include "compiler/codegen/cuda/planning.h"

namespace ingot::cuda {

struct Sorting {
  // kSortThreads and kLargestSortTile.
  static constexpr int64_t kThreads = 256;
  static constexpr int64_t kTile = 1024;

  // Of one half of the scratch memory. A single round needs none, and two need one half.
  Dim run_bytes() const { return rows * length * 2 * ByteSize(key); }

  // 1 if the rows are long, and only tiles of `size` or less give each multiprocessor a block.
  Dim NeedsTilesOf(int64_t size) const {
    const Dim total = rows * length;
    return IsAtLeast(length, kTile + 1) * IsAtLeast(total, kEnoughBlocks * kThreads) *
           (1 - IsAtLeast(total, kEnoughBlocks * 2 * size));
  }
  Dim tile() const {
    return kTile - kTile / 2 * NeedsTilesOf(kTile / 2) - kTile / 4 * NeedsTilesOf(kTile / 4);
  }

  Launch launch() const {
    Dim rounds = 1 + NeedsTilesOf(kTile / 2) + NeedsTilesOf(kTile / 4);
    for (int64_t run = kTile; run < std::min<int64_t>(length.range().max, UINT32_MAX); run *= 2) {
      rounds = rounds + IsAtLeast(length, run + 1);
    }
    const Dim rows_per_block = FloorDiv(kTile, Max(Min(length, kTile), 1));
    return {.blocks = CeilDiv(rows, rows_per_block) * CeilDiv(length, Max(tile(), 1)),
            .threads = kThreads,
            .shared_bytes = 2 * kTile * 2 * ByteSize(key),
            .rounds = rounds,
            .scratch_bytes = Min(rounds - 1, 2) * run_bytes()};
  }

  // Declares `sorter`, which keeps the first `kept` of each row.
  void Declare(Code& code, const Dim& kept) const {
    code.Line("const Sorter<{}> sorter{{{}, {}, {}, int({}), scratch}};", Name(key), code.Of(rows),
              code.Of(length), code.Of(kept), code.Of(tile()));
  }

  ElementType key = ElementType::kU32;  // u32 or u64.
  Dim rows;
  Dim length;
};

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_SORTING_H_
