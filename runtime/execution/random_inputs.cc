#include "runtime/execution/random_inputs.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/hash.h"
#include "formats/manifest/random_abi.h"

namespace ingot {

RandomInputs::RandomInputs(const manifest::EntryPoint& entry) {
  for (const manifest::Port& port : entry.inputs) {
    if (!IsRandomInput(port.name)) continue;
    const uint64_t& value = port.name == kSeedInput ? seed_of_call_ : call_number_;
    own_.push_back({port.name, ElementType::kI64, {}, std::as_bytes(std::span(&value, 1))});
  }
}

Result<std::span<const TensorView>> RandomInputs::Complete(std::span<const TensorView> given) {
  if (own_.empty()) return given;
  INGOT_RETURN_IF_ERROR(ChooseSeedOfCall());
  completed_.assign(given.begin(), given.end());
  for (const TensorView& input : own_) {
    if (std::ranges::count(given, input.name, &TensorView::name) == 0) completed_.push_back(input);
  }
  return std::span<const TensorView>(completed_);
}

Status RandomInputs::ChooseSeedOfCall() {
  if (seed_) {
    const std::array words = {*seed_, call_number_};
    seed_of_call_ = Hash(std::as_bytes(std::span(words))).low;
    return {};
  }
  // A generator in this process would give the same numbers in each of its forked children.
  if (getentropy(&seed_of_call_, sizeof(seed_of_call_)) == 0) return {};
  return Failed("the system gives no random bits: {}; set a seed", std::strerror(errno));
}

}  // namespace ingot
