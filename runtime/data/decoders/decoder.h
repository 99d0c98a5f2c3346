// Turns one feature of a record into one sample of an input.

#ifndef INGOT_RUNTIME_DATA_DECODERS_DECODER_H_
#define INGOT_RUNTIME_DATA_DECODERS_DECODER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/data/decoders/byte_string.h"
#include "runtime/data/feature.h"
#include "runtime/data/images/image.h"
#include "runtime/data/images/png.h"
#include "runtime/data/order.h"
#include "runtime/data/value.h"

namespace ingot::data {

// What was done to the pixels of a record's first image, for its maps to follow.
struct Geometry {
  ImageShape stored;
  Window window;
  ImageShape result;
};

// The memory that one thread decodes in.
struct Workspace {
  std::vector<uint8_t> pixels;
  std::vector<float> stored;
  std::vector<float> moved;
  std::vector<float> result;
  std::vector<float> mean;
  ParsedBytes parsed;
  std::optional<Geometry> geometry;  // Is reset for each record.
};

// Gives the memory for a sample, once its type and shape are known.
using Place = std::function<Result<std::span<std::byte>>(ElementType, const Shape&)>;

class Decoder {
 public:
  virtual ~Decoder() = default;
  virtual Status Decode(const Value& value, const Augmentation& augmentation, Workspace& workspace,
                        const Place& place) const = 0;
};

struct FeatureDecoder {
  size_t feature;
  std::unique_ptr<Decoder> decoder;
};

// One for each feature, in the order in which a record needs them.
Result<std::vector<FeatureDecoder>> MakeDecoders(std::span<const Feature> features,
                                                 const ImageOptions& options);

std::unique_ptr<Decoder> MakeLabelDecoder(const Feature& feature);
Result<std::unique_ptr<Decoder>> MakeImageDecoder(const Feature& feature, const ImageShape& shape,
                                                  const ImageOptions& options);
// It follows the input `leader`, which has the shape `image`, and `next` takes the map once it has
// moved.
std::unique_ptr<Decoder> MakeMapDecoder(const Feature& feature, const ImageShape& shape,
                                        const Feature& leader, const ImageShape& image,
                                        const ImageOptions& options, std::unique_ptr<Decoder> next);

// Whether the value is a JPEG or a PNG image. `raw_shape` is what it would have as plain pixels.
bool IsEncoded(const Value& value, Sizes raw_shape);
Result<ImageView> DecodeImage(const Value& value, int64_t channels, PngContent content,
                              Workspace& workspace);

// The sizes of an image, without its one channel if the feature has no axis for that.
inline Shape SampleShape(const Feature& feature, const ImageShape& shape) {
  return feature.shape.size() == 2 && shape.channels == 1 ? Shape{shape.height, shape.width}
                                                          : shape.sizes();
}

// Refuses flat pixels whose order only a guess could tell. `stored` is the value before it was
// read.
Status CheckPixelOrder(const Value& stored, const Feature& feature, const ImageShape& shape);
// Refuses pixels up to 255 if the options were meant for those from 0 to 1.
Status CheckUnits(std::span<const float> pixels, const ImageOptions& options);

// The error for a value that does not fit the feature's input.
Status Misfit(const Value& value, const Feature& feature);

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_DECODERS_DECODER_H_
