// Where a window's taps fall on its image.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_TAPS_H_
#define INGOT_COMPILER_CODEGEN_CUDA_TAPS_H_

#include "compiler/codegen/cuda/elements.h"

namespace ingot::cuda {

inline Shape SizesOf(const Window& window) {
  Shape sizes;
  for (const WindowAxis& axis : window) sizes.push_back(axis.size);
  return sizes;
}

// The elements of `image` that `tap` reads for the output `pixel`, which is [batch, spatial...], or
// `padding`.
inline Val ReadTap(Elements& elements, mlir::Value image, const Window& window, Dims pixel,
                   Dims tap, const Dim& channel, const Val& padding) {
  Index index = {pixel[0]};
  std::vector<Dim> guards;
  for (const auto [i, axis] : llvm::enumerate(window)) {
    index.push_back(axis.InputPosition(pixel[i + 1], tap[i]));
    if (axis.low > 0) guards.push_back(index.back());
    if (axis.high > 0) guards.push_back(ShapeOf(image)[i + 1] - 1 - index.back());
  }
  index.push_back(channel);
  return elements.ComputeIf(guards, image, index, padding);
}

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_TAPS_H_
