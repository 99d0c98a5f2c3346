// What emitters size their vectors, teams and tiles by.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_PLANNING_H_
#define INGOT_COMPILER_CODEGEN_CUDA_PLANNING_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "ops/reads.h"

namespace ingot::cuda {

inline constexpr int64_t kWarp = 32;
inline constexpr int64_t kVectorBytes = 16;
// The threads in most blocks: few, so that small tensors still reach every multiprocessor.
inline constexpr int64_t kBlockThreads = 128;
// With more, a thread would have too few registers.
inline constexpr int64_t kMostBlockThreads = 512;
// As many as an H100 has multiprocessors.
inline constexpr int64_t kEnoughBlocks = 132;
// About as many as it takes to keep its memory busy.
inline constexpr int64_t kEnoughThreads = 1 << 16;

// The least power of two that is at least `count`, kept between two others.
inline int64_t PowerOfTwo(int64_t count, int64_t least, int64_t most) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::clamp(count, least, most))));
}

// 1 where `size` is at least `least`, and otherwise 0.
inline Dim IsAtLeast(const Dim& size, int64_t least) { return Min(FloorDiv(size, least), 1); }

inline int64_t FullLanes(ElementType type) {
  return std::min<int64_t>(kVectorBytes / ByteSize(type), 8);
}

// The lanes of the longest vectors that are known to fill `extent` evenly.
inline int64_t LanesFor(ElementType type, const Dim& extent) {
  int64_t lanes = FullLanes(type);
  while (Mod(extent, lanes) != 0) lanes /= 2;
  return lanes;
}

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_PLANNING_H_
