// The inputs that formats/manifest/training_abi.h adds to a batch.

#ifndef INGOT_RUNTIME_TRAIN_ADDED_INPUTS_H_
#define INGOT_RUNTIME_TRAIN_ADDED_INPUTS_H_

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "formats/manifest/manifest.h"
#include "formats/manifest/training_abi.h"
#include "formats/tensors/tensor.h"

namespace ingot::train {

// An optimiser ignores those that it has no use for.
struct Hyperparameters {
  double learning_rate = 1e-3;
  double momentum = 0.9;
  double weight_decay = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double clip_norm = std::numeric_limits<double>::infinity();
};

inline constexpr int64_t kDefaultIgnoredLabel = -100;

inline bool IsAdded(std::string_view input) { return input.starts_with(training::kPrefix); }

class AddedInputs {
 public:
  // Appends those that `entry` takes and `inputs` lacks, as views of this object. The dense label
  // is then empty.
  void AppendTo(std::vector<TensorView>& inputs, const manifest::EntryPoint& entry,
                const manifest::Manifest& manifest);

  Hyperparameters hyperparameters;
  int64_t ignored_label = kDefaultIgnoredLabel;
  int64_t samples = std::numeric_limits<int32_t>::max();
  int64_t seed = 0;
  int64_t first_sample = 0;
  int64_t step = 1;

 private:
  std::vector<int64_t> dense_shape_;
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_ADDED_INPUTS_H_
