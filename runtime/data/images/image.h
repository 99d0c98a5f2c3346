// Images in either layout, and the one pass that resizes, crops, flips and reorders one.

#ifndef INGOT_RUNTIME_DATA_IMAGES_IMAGE_H_
#define INGOT_RUNTIME_DATA_IMAGES_IMAGE_H_

#include <cstdint>
#include <span>
#include <variant>

#include "runtime/data/value.h"

namespace ingot::data {

struct ImageShape {
  Shape sizes() const;

  bool operator==(const ImageShape&) const = default;

  int64_t channels = 0;
  int64_t height = 0;
  int64_t width = 0;
  bool channels_first = false;
};

// A header of a few bytes can claim four billion.
inline constexpr int64_t kMostPixels = 100'000'000;

inline int Luma(int red, int green, int blue) {
  return (299 * red + 587 * green + 114 * blue + 500) / 1000;
}

struct ImageView {
  std::variant<const uint8_t*, const float*> pixels;
  ImageShape shape;
};

// The part of an image that is taken, once that has been resized to `height` by `width`.
struct Window {
  double height = 0;
  double width = 0;
  double top = 0;
  double left = 0;
  bool flip = false;
  bool takes_nearest = false;  // Otherwise resizing is bilinear, between the centres of pixels.
};

inline Window WholeOf(const ImageShape& shape) {
  return {static_cast<double>(shape.height), static_cast<double>(shape.width)};
}

// Fills `to`, which has the given shape.
void Render(const ImageView& image, const Window& window, const ImageShape& shape, float* to);

// Subtracts `mean`, which repeats as often as it must, and multiplies by `scale`.
void Normalize(std::span<float> values, std::span<const float> mean, float scale);
// `divisors` repeat likewise.
void Divide(std::span<float> values, std::span<const float> divisors);

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_IMAGES_IMAGE_H_
