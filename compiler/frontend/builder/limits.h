// The most that the importer accepts. These keep a broken model from exhausting time or memory, and
// arithmetic on sizes from overflowing.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_LIMITS_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_LIMITS_H_

#include <cstdint>

namespace ingot::frontend {

inline constexpr int64_t kMostAxes = 32;
inline constexpr int64_t kMostElements = int64_t{1} << 48;
// Of a tensor that is computed during the import.
inline constexpr int64_t kMostFoldedElements = int64_t{1} << 24;
// The steps and the bytes that such tensors may take together, except for those that take few.
inline constexpr double kMostFoldingCost = 0x1p27;
// Of a sparse tensor, which is made dense.
inline constexpr int64_t kMostSparseElements = int64_t{1} << 30;
// Of one dimension expression, as CountAtoms counts.
inline constexpr int64_t kMostAtoms = 256;
// With every call of a function expanded.
inline constexpr int64_t kMostNodes = int64_t{1} << 20;
// Of a loop, at run time.
inline constexpr int64_t kMostIterations = int64_t{1} << 40;
// Of calls and branches.
inline constexpr int64_t kMostNesting = 64;

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_LIMITS_H_
