// The inputs that the compiler adds to a model with random operators. The runtime feeds them.

#ifndef INGOT_FORMATS_MANIFEST_RANDOM_ABI_H_
#define INGOT_FORMATS_MANIFEST_RANDOM_ABI_H_

#include <span>
#include <string_view>

#include "formats/manifest/manifest.h"
#include "formats/manifest/training_abi.h"

namespace ingot {

// Both are i64 scalars, and `predict` has those that it uses as its last inputs. Nodes with no
// `seed` attribute draw from the first, which differs in each call. The others draw from their
// attribute and the second, which counts the calls from 0.
inline constexpr std::string_view kSeedInput = training::kSeed;
inline constexpr std::string_view kCallNumberInput = "ingot.call_number";

inline bool IsRandomInput(std::string_view name) {
  return name == kSeedInput || name == kCallNumberInput;
}

// The inputs that a caller gives.
inline std::span<const manifest::Port> CallerInputs(const manifest::EntryPoint& entry) {
  std::span inputs(entry.inputs);
  while (!inputs.empty() && IsRandomInput(inputs.back().name)) {
    inputs = inputs.first(inputs.size() - 1);
  }
  return inputs;
}

}  // namespace ingot

#endif  // INGOT_FORMATS_MANIFEST_RANDOM_ABI_H_
