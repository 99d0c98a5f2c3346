// The losses. Each is a sum of terms and their count, so that batches and ranks simply add up.

#ifndef INGOT_COMPILER_TRAINING_LOSS_H_
#define INGOT_COMPILER_TRAINING_LOSS_H_

#include "compiler/training/entry_builder.h"
#include "compiler/training/training.h"

namespace ingot {

struct Loss {
  Term count;  // In f64.
  // The tensor that the loss is taken from, and the gradient of the sum by it.
  Term output;
  Term slope;
};

// Adds the labels as inputs and the totals as outputs, and records what the runtime needs to know
// of them in `description`. The graph also gives the next values of `statistics`.
Result<Loss> AddLoss(const TrainingOptions& options, llvm::ArrayRef<mlir::Value> statistics,
                     EntryBuilder& graph, manifest::Training& description);

// These are what the losses have in common.
Term Total(mlir::Value terms, EntryBuilder& graph);
// For a tensor of `shape`, whether each element is of a sample that counts.
Term IsSample(const Shape& shape, EntryBuilder& graph);
Loss FinishLoss(Term sum, Term count, Term output, Term slope, EntryBuilder& graph);
// A loss with a term for each element of `output`, and the terms' slopes.
Loss LossOfElements(Term output, Term terms, Term slopes, EntryBuilder& graph);

}  // namespace ingot

#endif  // INGOT_COMPILER_TRAINING_LOSS_H_
