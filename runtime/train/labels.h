// The check of labels that a caller brings. Those from files are checked as they are decoded.

#ifndef INGOT_RUNTIME_TRAIN_LABELS_H_
#define INGOT_RUNTIME_TRAIN_LABELS_H_

#include <cstdint>
#include <span>

#include "base/status.h"
#include "formats/manifest.h"
#include "formats/tensor.h"

namespace ingot::train {

// Refuses a class that the model does not have, or a share of one that is not from 0 to 1.
Status CheckLabels(std::span<const TensorView> batch, const manifest::Training& training,
                   int64_t ignored);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_LABELS_H_
