// What a checkpoint records of the model that it belongs to, and how two sets of facts differ.

#ifndef INGOT_RUNTIME_TRAIN_MODEL_FACTS_H_
#define INGOT_RUNTIME_TRAIN_MODEL_FACTS_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "formats/bundle.h"
#include "runtime/checkpoint/manifest.h"

namespace ingot::train {

// The name of the model's fact about one of its weights.
inline std::string WeightFact(std::string_view name) { return std::format("weight '{}'", name); }

Result<checkpoint::Facts> ModelFacts(const Bundle& bundle);

// A checksum that is short enough to read.
std::string Fingerprint(std::span<const std::byte> bytes);

// "--lr: 0.1 in the checkpoint, 0.2 now", for each that differs.
std::vector<std::string> Differences(const checkpoint::Facts& saved,
                                     const checkpoint::Facts& present);
// The first few, each on a line of its own.
std::string ListText(std::span<const std::string> differences);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_MODEL_FACTS_H_
