// The losses of classifiers, by PyTorch's formulas.

#ifndef INGOT_COMPILER_TRAINING_CROSS_ENTROPY_H_
#define INGOT_COMPILER_TRAINING_CROSS_ENTROPY_H_

#include "compiler/training/loss.h"

namespace ingot {

// Each records its classes in `description`.
Result<Loss> AddCrossEntropy(Term output, const TrainingOptions& options, EntryBuilder& graph,
                             manifest::Training& description);
Result<Loss> AddNextTokenLoss(Term output, const TrainingOptions& options, EntryBuilder& graph,
                              manifest::Training& description);

Result<Loss> AddBinaryCrossEntropy(Term output, const TrainingOptions& options,
                                   EntryBuilder& graph);

}  // namespace ingot

#endif  // INGOT_COMPILER_TRAINING_CROSS_ENTROPY_H_
