// A batch's labels: the check of those that a caller brings, and the inputs that they become.

#ifndef INGOT_RUNTIME_TRAIN_LABELS_H_
#define INGOT_RUNTIME_TRAIN_LABELS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "formats/tensors/tensor.h"

namespace ingot::train {

// Refuses a class that the model does not have, or a share of one that is not from 0 to 1. Labels
// from files are checked as they are decoded.
Status CheckLabels(std::span<const TensorView> batch, const manifest::Training& training,
                   int64_t ignored);

// Refuses dense labels that belie an axis of classes which the compiler could only infer. It looks
// at the first sample, since a rank may not have read the others.
Status CheckClassAxis(std::span<const TensorView> batch, const manifest::Training& training);

// The two inputs that stand for dense labels, which are f32 with their classes at `axis`.
Result<std::vector<Tensor>> SplitDenseLabels(Tensor labels, int64_t axis);

// Gives the inputs of a call the labels that its entry point takes: dense ones are split, and for
// the next-token loss `labels` or else the tokens serve where there are none. That loss also
// heeds an attention mask which the model does not take.
Status CompleteLabels(std::vector<Tensor>& inputs, const manifest::Training& training,
                      const manifest::EntryPoint& entry, int64_t ignored);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_LABELS_H_
