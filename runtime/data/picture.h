// Images in either layout, and the one pass that resizes, crops, flips and reorders one.

#ifndef INGOT_RUNTIME_DATA_PICTURE_H_
#define INGOT_RUNTIME_DATA_PICTURE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <variant>

#include "runtime/data/value.h"

namespace ingot::data {

struct ImageShape {
  // Nothing unless the sizes are [C,H,W] or [H,W,C], with 1, 3 or 4 channels.
  static std::optional<ImageShape> Of(Sizes sizes);
  Shape sizes() const;

  bool operator==(const ImageShape&) const = default;

  int64_t channels = 0;
  int64_t height = 0;
  int64_t width = 0;
  bool channels_first = false;
};

struct Picture {
  std::variant<const uint8_t*, const float*> pixels;
  ImageShape shape;
};

// The part of a picture that is taken, once that has been resized to `height` by `width`.
struct Window {
  int64_t height = 0;
  int64_t width = 0;
  int64_t top = 0;
  int64_t left = 0;
  bool flip = false;
};

// Fills `to`, which has the given shape. Resizing is bilinear, between the centres of pixels.
void Render(const Picture& picture, const Window& window, const ImageShape& shape, float* to);

// Subtracts `mean`, which repeats as often as it must, and multiplies by `scale`.
void Normalize(std::span<float> values, std::span<const float> mean, float scale);

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_PICTURE_H_
