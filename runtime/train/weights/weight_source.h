// What `--weights` names, as tensors for one bundle.

#ifndef INGOT_RUNTIME_TRAIN_WEIGHTS_WEIGHT_SOURCE_H_
#define INGOT_RUNTIME_TRAIN_WEIGHTS_WEIGHT_SOURCE_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "formats/tensors/tensor.h"

namespace ingot::train {

struct WeightSource {
  std::vector<Tensor> tensors;
  // Which checkpoint was taken, and which of the bundle's weights get no value.
  std::vector<std::string> notes;
};

// `path` is a tensor file, a pretrained model's folder, a checkpoint, or a directory of
// checkpoints. A checkpoint leaves frozen weights out, and is refused unless the bundle has the
// same values for those.
Result<WeightSource> ReadWeightSource(const std::string& path, const Bundle& bundle);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_WEIGHTS_WEIGHT_SOURCE_H_
