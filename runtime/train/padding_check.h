// Finds out whether padding changes what a model gives for a sample.

#ifndef INGOT_RUNTIME_TRAIN_PADDING_CHECK_H_
#define INGOT_RUNTIME_TRAIN_PADDING_CHECK_H_

#include <optional>

#include "base/status.h"
#include "runtime/data/batches.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

// Evaluates a short sample of the data by itself, and again when it is padded to the size of a
// longer one. Gives nothing if the first samples all have one size, or tell nothing. All ranks call
// it.
Result<std::optional<bool>> IgnoresPadding(Trainer& trainer, data::BatchOptions data);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_PADDING_CHECK_H_
