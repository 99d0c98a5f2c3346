// Decides which features are images and which follow one. It goes by what the model and the user
// say, and where those leave a doubt that matters, it asks.

#ifndef INGOT_RUNTIME_DATA_DECODERS_DECODING_PLAN_H_
#define INGOT_RUNTIME_DATA_DECODERS_DECODING_PLAN_H_

#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/data/feature.h"
#include "runtime/data/images/image.h"

namespace ingot::data {

struct DecodingPlan {
  enum class Kind : uint8_t { kNumbers, kImage, kMap };

  Kind kind = Kind::kNumbers;
  ImageShape shape;           // Of an image or a map, as its input takes it.
  bool gets_options = false;  // Whether ImageOptions apply to it.
};

// One for each feature. Maps follow the first image that gets the options.
Result<std::vector<DecodingPlan>> PlanDecoding(std::span<const Feature> features,
                                               const ImageOptions& options);

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_DECODERS_DECODING_PLAN_H_
