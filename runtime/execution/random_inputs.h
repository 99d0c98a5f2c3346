// Feeds the inputs of formats/manifest/random_abi.h, so that each call draws new numbers.

#ifndef INGOT_RUNTIME_EXECUTION_RANDOM_INPUTS_H_
#define INGOT_RUNTIME_EXECUTION_RANDOM_INPUTS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "formats/tensors/tensor.h"

namespace ingot {

class RandomInputs {
 public:
  explicit RandomInputs(const manifest::EntryPoint& entry);
  RandomInputs(const RandomInputs&) = delete;

  // Makes the calls repeatable, and counts them from 0 again.
  void Seed(uint64_t seed) {
    seed_ = seed;
    call_number_ = 0;
  }
  void set_call_number(uint64_t number) { call_number_ = number; }
  // Draws in the next call as `other` would.
  void Follow(const RandomInputs& other) {
    seed_ = other.seed_;
    call_number_ = other.call_number_;
  }
  void CountCall() { ++call_number_; }

  // Returns `given`, and after it those of the entry point's random inputs that it lacks. The
  // result holds until the next use of this function.
  Result<std::span<const TensorView>> Complete(std::span<const TensorView> given);

  // What the present call draws from. The ranks of a job replace it by one that they agree on.
  uint64_t& seed_of_call() { return seed_of_call_; }

 private:
  Status ChooseSeedOfCall();

  std::vector<TensorView> own_;
  std::vector<TensorView> completed_;
  std::optional<uint64_t> seed_;
  uint64_t call_number_ = 0;
  uint64_t seed_of_call_ = 0;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_EXECUTION_RANDOM_INPUTS_H_
