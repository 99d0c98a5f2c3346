// What a checkpoint records of the model that it belongs to, and how two sets of facts differ.

#ifndef INGOT_RUNTIME_TRAIN_STATE_MODEL_FACTS_H_
#define INGOT_RUNTIME_TRAIN_STATE_MODEL_FACTS_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "formats/tensors/tensor.h"
#include "runtime/checkpoint/manifest.h"

namespace ingot::train {

// The name of the model's fact about one of its weights.
inline std::string WeightFact(std::string_view name) { return std::format("weight '{}'", name); }

// The Fingerprint of a weight that was frozen in the run that has these facts.
std::optional<std::string> FrozenFingerprint(const checkpoint::Facts& model, std::string_view name);

// A header for step 0, with what it says of the model and of the starting weights.
Result<checkpoint::Header> DescribeModel(const Bundle& bundle);

// Whether the bundle starts from the weights and statistics among these tensors.
bool HasWeights(const Bundle& bundle, std::span<const Tensor> tensors);

// As Differences, for all that decides whether a checkpoint belongs to a model.
std::vector<std::string> ModelDifferences(const checkpoint::Header& saved,
                                          const checkpoint::Header& present);

// Whether the two are known to be of runs that started from different weights.
inline bool StartedElsewhere(const checkpoint::Header& saved, const checkpoint::Header& present) {
  return !saved.start.empty() && !present.start.empty() && saved.start != present.start;
}

// A checksum that is short enough to read.
std::string Fingerprint(std::span<const std::byte> bytes);

// A checkpoint records an option under its flag, such as "--lr". These give that key as a message
// names it.
std::string FactName(const std::string& key);
checkpoint::Facts WithFactNames(const checkpoint::Facts& facts);

// "--lr: 0.1 in the checkpoint, 0.2 now", for each that differs.
std::vector<std::string> Differences(const checkpoint::Facts& saved,
                                     const checkpoint::Facts& present);
// The first few, each on a line of its own.
std::string ListText(std::span<const std::string> differences);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_STATE_MODEL_FACTS_H_
