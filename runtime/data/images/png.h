// PNG images, through libpng.

#ifndef INGOT_RUNTIME_DATA_IMAGES_PNG_H_
#define INGOT_RUNTIME_DATA_IMAGES_PNG_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/data/images/image.h"

namespace ingot::data {

bool IsPng(std::span<const std::byte> bytes);

enum class PngContent : uint8_t {
  kLight,    // From 0 to 255, whatever the depth of the file.
  kNumbers,  // As for light, except that 16 bits keep their values, as those of a depth map must.
  kClasses,  // The grey values or the indices into the palette, as they are stored.
};

// Gives grey, RGB or RGBA pixels, whatever the image has. They lie in one of the buffers.
Result<ImageView> DecodePng(std::span<const std::byte> png, int64_t channels, PngContent content,
                            std::vector<uint8_t>& bytes, std::vector<float>& floats);

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_IMAGES_PNG_H_
