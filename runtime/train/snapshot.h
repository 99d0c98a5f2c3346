// Copies of a trainer's parameters on the host, between two steps. None is made of weights or
// statistics that have ceased to be finite.

#ifndef INGOT_RUNTIME_TRAIN_SNAPSHOT_H_
#define INGOT_RUNTIME_TRAIN_SNAPSHOT_H_

#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "formats/manifest.h"
#include "formats/tensor.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

// Whether a run that resumes needs it: it is a weight, a statistic, or the optimiser's state.
bool IsState(const manifest::Parameter& parameter);

Result<std::vector<Tensor>> CopyState(const Trainer& trainer);

// `tensors` must have each of them, by name, with its type and shape.
Status RestoreState(Trainer& trainer, std::span<const Tensor> tensors);

// Writes all of the model's parameters, as .safetensors or into the model as .onnx.
Status SaveWeights(const Trainer& trainer, const std::string& path);

// Finds what would make that fail for certain, and writes nothing.
Status CheckWeightsPath(const Trainer& trainer, const std::string& path);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_SNAPSHOT_H_
