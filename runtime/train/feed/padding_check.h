// Finds out whether padding changes what a model gives for a sample.

#ifndef INGOT_RUNTIME_TRAIN_FEED_PADDING_CHECK_H_
#define INGOT_RUNTIME_TRAIN_FEED_PADDING_CHECK_H_

#include <optional>

#include "base/status.h"
#include "runtime/data/batches.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

// Takes the loss of some short samples of the data as they are, and again when they are padded to
// the size of longer ones. Gives nothing if the samples that it draws all have one size, or tell
// nothing. The trainer is left as it was. All ranks call it.
Result<std::optional<bool>> IgnoresPadding(Trainer& trainer, data::BatchOptions data);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_FEED_PADDING_CHECK_H_
