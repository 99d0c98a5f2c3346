// Turns one feature of a record into one sample of an input.

#ifndef INGOT_RUNTIME_DATA_DECODER_H_
#define INGOT_RUNTIME_DATA_DECODER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/data/batches.h"
#include "runtime/data/order.h"
#include "runtime/data/picture.h"
#include "runtime/data/value.h"

namespace ingot::data {

// The memory that one thread decodes in.
struct Workspace {
  std::vector<uint8_t> pixels;
  std::vector<float> stored;
  std::vector<float> result;
  std::vector<float> mean;
};

// Gives the memory for a sample, once its type and shape are known.
using Place = std::function<Result<std::span<std::byte>>(ElementType, const Shape&)>;

class Decoder {
 public:
  virtual ~Decoder() = default;
  virtual Status Decode(const Value& value, const Draw& draw, Workspace& workspace,
                        const Place& place) const = 0;
};

// One for each feature. The options apply to every image. Where there is none, the mean and the
// scale apply to the first feature.
Result<std::vector<std::unique_ptr<Decoder>>> MakeDecoders(std::span<const Feature> features,
                                                           const ImageOptions& options);

std::unique_ptr<Decoder> MakeLabelDecoder(const Feature& feature);
Result<std::unique_ptr<Decoder>> MakeImageDecoder(const Feature& feature, const ImageShape& shape,
                                                  const ImageOptions& options);

// The error for a value that does not fit the feature's input.
Status Misfit(const Value& value, const Feature& feature);

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_DECODER_H_
