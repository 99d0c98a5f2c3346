// The geometry that pooling and convolution share.

#ifndef INGOT_OPS_CONTRACTIONS_WINDOW_H_
#define INGOT_OPS_CONTRACTIONS_WINDOW_H_

#include <cstdint>
#include <vector>

#include "base/shapes/dim.h"

namespace ingot {

struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t low = 0;  // The padding at either end.
  int64_t high = 0;

  // From the first tap to the last.
  int64_t Extent() const { return dilation * (size - 1) + 1; }
  Dim OutputSize(const Dim& input) const {
    return Max(FloorDiv(input + (low + high - Extent() + stride), stride), 0);
  }
  // What tap `tap` of the window for position `output` reads. It may lie in the padding.
  template <typename T>
  T InputPosition(const T& output, const T& tap) const {
    return output * stride + tap * dilation - low;
  }
};

// An entry for each spatial axis.
using Window = std::vector<WindowAxis>;

}  // namespace ingot

#endif  // INGOT_OPS_CONTRACTIONS_WINDOW_H_
