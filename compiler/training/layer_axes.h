// What a model's first and last layers show of the meaning of its inputs' and outputs' axes.

#ifndef INGOT_COMPILER_TRAINING_LAYER_AXES_H_
#define INGOT_COMPILER_TRAINING_LAYER_AXES_H_

#include <optional>

#include "ops/ops.h"

namespace ingot {

// The axis of an input that reaches a convolution or a pool as its channels.
std::optional<int64_t> ChannelAxis(mlir::Value input);

// The axis of an output along which the last layer lays its features: a convolution's channels, a
// matmul's columns or a softmax's rows.
std::optional<int64_t> FeatureAxis(mlir::Value output);

}  // namespace ingot

#endif  // INGOT_COMPILER_TRAINING_LAYER_AXES_H_
