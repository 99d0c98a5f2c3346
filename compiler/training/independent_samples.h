// Proves that calls of a model for inference may be joined into one, as a server does with waiting
// requests: stacking their inputs along axis 0 stacks their outputs.

#ifndef INGOT_COMPILER_TRAINING_INDEPENDENT_SAMPLES_H_
#define INGOT_COMPILER_TRAINING_INDEPENDENT_SAMPLES_H_

#include "llvm/ADT/ArrayRef.h"
#include "ops/model.h"

namespace ingot {

// `graphs` are the usual graph and its alternatives. The proof covers calls whose inputs all have
// one size along axis 0, and false means only that none was found. A joined call may still be
// refused, as where it passes the batch's bound.
bool HasIndependentSamples(llvm::ArrayRef<Graph> graphs);

}  // namespace ingot

#endif  // INGOT_COMPILER_TRAINING_INDEPENDENT_SAMPLES_H_
