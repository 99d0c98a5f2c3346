// Makes a graph give each sample the same result however a step is split into calls, as far as the
// model allows, and says how far that is.

#ifndef INGOT_COMPILER_TRAINING_SPLITTING_H_
#define INGOT_COMPILER_TRAINING_SPLITTING_H_

#include "compiler/training/entry_builder.h"
#include "formats/manifest/manifest.h"

namespace ingot {

struct Split {
  manifest::BatchUse use;
  // For a loss that the model computes: its mean, and the weight of this call in the step's mean.
  mlir::Value mean;
  mlir::Value weight;
};

// Closes the graph's open values. A built-in loss is to be taken from `output`, unless that
// `is_loss` itself. The graph also gives the next values of `statistics`.
Split PrepareForSplitting(mlir::Value output, bool is_loss, llvm::ArrayRef<mlir::Value> statistics,
                          EntryBuilder& graph);

// For a tensor of `shape`, each element's position along one axis.
Term PositionsAlong(int64_t axis, const Shape& shape, GraphBuilder& graph);

}  // namespace ingot

#endif  // INGOT_COMPILER_TRAINING_SPLITTING_H_
