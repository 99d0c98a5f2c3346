// Moves the differences in size among a weight's input channels into the activations, before the
// weight is rounded.
//
// A block of weights spans 32 channels and has one scale, so a channel of small weights gets few
// steps. In trained models those channels tend to meet the largest activations, where an error
// costs most. With x @ w = (x * t) @ (w / t), a t that follows the channels' sizes evens out both
// sides.

#ifndef INGOT_COMPILER_PASSES_PRECISION_EQUALIZE_CHANNELS_H_
#define INGOT_COMPILER_PASSES_PRECISION_EQUALIZE_CHANNELS_H_

#include "ops/ops.h"

namespace ingot {

// For matmuls with constant matrices, in their order. Those with one left-hand side keep one.
void EqualizeChannels(llvm::ArrayRef<DotOp> dots);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_PRECISION_EQUALIZE_CHANNELS_H_
