// Tells an output that holds probabilities from one that holds logits.

#ifndef INGOT_COMPILER_TRAINING_PROBABILITIES_H_
#define INGOT_COMPILER_TRAINING_PROBABILITIES_H_

#include "ops/ops.h"

namespace ingot {

// Whether all that `scores` takes from inputs and weights has passed a softmax or a sigmoid, and no
// layer or logarithm since. A slice, a mean and a resize of probabilities are such.
bool IsMadeOfProbabilities(mlir::Value scores);

}  // namespace ingot

#endif  // INGOT_COMPILER_TRAINING_PROBABILITIES_H_
