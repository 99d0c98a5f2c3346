// The optimiser's settings: their defaults, and a way to set one by its name.

#ifndef INGOT_RUNTIME_TRAIN_HYPERPARAMETERS_H_
#define INGOT_RUNTIME_TRAIN_HYPERPARAMETERS_H_

#include <string_view>

#include "base/status.h"
#include "runtime/train/added_inputs.h"

namespace ingot::train {

Hyperparameters DefaultHyperparameters(std::string_view optimizer);

// `name` is that of the field. A value out of range is refused, and so is one that would have no
// effect on the optimiser.
Status SetHyperparameter(Hyperparameters& values, std::string_view optimizer, std::string_view name,
                         double value);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_HYPERPARAMETERS_H_
