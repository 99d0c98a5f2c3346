// Finds out whether padding changes what a model gives for a sample.

#ifndef INGOT_RUNTIME_TRAIN_PADDING_CHECK_H_
#define INGOT_RUNTIME_TRAIN_PADDING_CHECK_H_

#include <optional>
#include <set>
#include <string>

#include "base/status.h"
#include "runtime/data/batches.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

struct PaddingFindings {
  // Nothing if the samples that were drawn all have one size, or if their losses tell nothing.
  std::optional<bool> is_ignored;
  // The inputs in which those samples differ.
  std::set<std::string> varying_inputs;
};

// Takes the loss of some short samples of the data as they are, and again when they are padded to
// the size of longer ones. The trainer is left as it was. All ranks call it.
Result<PaddingFindings> CheckPadding(Trainer& trainer, data::BatchOptions data);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_PADDING_CHECK_H_
