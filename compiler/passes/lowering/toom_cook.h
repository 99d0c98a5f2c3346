// The matrices of Toom-Cook multiplication, for a filter of three taps.

#ifndef INGOT_COMPILER_PASSES_LOWERING_TOOM_COOK_H_
#define INGOT_COMPILER_PASSES_LOWERING_TOOM_COOK_H_

#include "ops/contractions/tile_matrix.h"

namespace ingot {

// The correlation of pixels d with taps g is result ((filter g) * (image d)).
struct ToomCook {
  static constexpr int64_t kTaps = 3;

  // For 2 or 4 results at a time.
  explicit ToomCook(int64_t outputs);

  TileMatrix image;
  TileMatrix filter;
  TileMatrix result;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_LOWERING_TOOM_COOK_H_
