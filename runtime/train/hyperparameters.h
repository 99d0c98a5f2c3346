// The optimiser's settings: their defaults, their ranges, and a way to set one by its name.

#ifndef INGOT_RUNTIME_TRAIN_HYPERPARAMETERS_H_
#define INGOT_RUNTIME_TRAIN_HYPERPARAMETERS_H_

#include <string_view>

#include "base/status.h"
#include "runtime/train/added_inputs.h"

namespace ingot::train {

// Both ends are included.
struct Range {
  double min;
  double max;
  std::string_view text;  // It follows "takes" in a message.
};

Range RangeOf(double Hyperparameters::* field);

bool IsAdam(std::string_view optimizer);
bool HasMomentum(std::string_view optimizer);

Hyperparameters DefaultHyperparameters(std::string_view optimizer);

// `name` is that of the field. A value out of range is refused, and so is one that would have no
// effect on the optimiser.
Status SetHyperparameter(Hyperparameters& values, std::string_view optimizer, std::string_view name,
                         double value);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_HYPERPARAMETERS_H_
