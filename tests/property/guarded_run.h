// Runs a bundle in the harshest way that the kernel ABI allows, to expose what a context would
// hide.
//
// Every buffer, scratch memory too, lies against a page that faults and starts full of NaN. Tasks
// run one at a time, the last first.

#ifndef INGOT_TESTS_PROPERTY_GUARDED_RUN_H_
#define INGOT_TESTS_PROPERTY_GUARDED_RUN_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "formats/tensors/tensor.h"
#include "runtime/model.h"

namespace ingot {

// The end of each buffer that touches the faulting page.
enum class GuardedEnd : uint8_t { kFront, kBack };

using OutputBytes = std::vector<std::vector<std::byte>>;

// `inputs` are in the model's order.
Result<OutputBytes> RunGuarded(const Model& model, std::span<const TensorView> inputs,
                               const std::map<std::string, int64_t>& symbols, GuardedEnd end);

}  // namespace ingot

#endif  // INGOT_TESTS_PROPERTY_GUARDED_RUN_H_
