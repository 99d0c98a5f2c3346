// Weights that another program has saved, as Hugging Face's files hold them: under the names of the
// bare model, without the copies of tied weights, and with tensors that the user's model has no use
// for.

#ifndef INGOT_RUNTIME_TRAIN_WEIGHTS_PRETRAINED_H_
#define INGOT_RUNTIME_TRAIN_WEIGHTS_PRETRAINED_H_

#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "formats/tensors/tensor.h"

namespace ingot::train {

// The safetensors files of a model's folder, or of its index of shards. Empty for any other path.
Result<std::vector<std::string>> ListPretrainedFiles(const std::string& path);

// Gives the tensors the names that the initializers have, and f32 in place of a half type where
// they have that. It drops those that cannot matter, and returns their names. `is_pretrained` lets
// it drop another task's head too. What is left unknown is for the caller to refuse.
Result<std::vector<std::string>> FitToInitializers(
    std::vector<Tensor>& tensors, std::span<const manifest::Initializer> initializers,
    bool is_pretrained);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_WEIGHTS_PRETRAINED_H_
