// What the JSON files of a decoder's folder say about generating with it.

#ifndef INGOT_COMPILER_GENERATION_SETTINGS_H_
#define INGOT_COMPILER_GENERATION_SETTINGS_H_

#include <optional>
#include <vector>

#include "compiler/frontend/model_folder.h"

namespace ingot {

struct DecoderSettings {
  static DecoderSettings Of(const ModelFolder& folder);

  std::optional<int64_t> context;
  // Set if the rotary embeddings of all positions change once a sequence passes this length, as
  // LongRoPE's do. The cached keys are then of no use.
  std::optional<int64_t> rescaled_after;
  std::vector<int64_t> end_tokens;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_GENERATION_SETTINGS_H_
