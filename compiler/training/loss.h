// The losses. Each is a sum of terms and their count, so that batches and ranks simply add up.

#ifndef INGOT_COMPILER_TRAINING_LOSS_H_
#define INGOT_COMPILER_TRAINING_LOSS_H_

#include "compiler/training/entry_builder.h"
#include "compiler/training/training.h"

namespace ingot {

struct Loss {
  Term count;
  // The tensor that the loss is taken from, and the gradient of the sum by it.
  Term output;
  Term slope;
};

// Adds the labels as inputs and the totals as outputs, and records the classes in `description`.
Result<Loss> AddLoss(const TrainingOptions& options, EntryBuilder& graph,
                     manifest::Training& description);

}  // namespace ingot

#endif  // INGOT_COMPILER_TRAINING_LOSS_H_
