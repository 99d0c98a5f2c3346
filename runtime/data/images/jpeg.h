// JPEG images, through libjpeg-turbo. That comes only as a shared library, so the first image loads
// it.

#ifndef INGOT_RUNTIME_DATA_IMAGES_JPEG_H_
#define INGOT_RUNTIME_DATA_IMAGES_JPEG_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/data/images/image.h"

namespace ingot::data {

// The path of the library, or why there is none.
Result<std::string> FindJpegLibrary();

// Whether the bytes are a JPEG image. Those that `could_be_raw` pixels must also end as one.
bool IsJpeg(std::span<const std::byte> bytes, bool could_be_raw);

// Gives grey, RGB or opaque RGBA pixels, whatever the image has. They lie in `buffer`.
Result<ImageView> DecodeJpeg(std::span<const std::byte> jpeg, int64_t channels,
                             std::vector<uint8_t>& buffer);

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_IMAGES_JPEG_H_
