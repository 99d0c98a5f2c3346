// Finds the keys that the masks in a score leave each row, so that a kernel can skip the others.

#ifndef INGOT_COMPILER_PASSES_ATTENTION_KEY_RANGE_H_
#define INGOT_COMPILER_PASSES_ATTENTION_KEY_RANGE_H_

#include "compiler/passes/attention/formula.h"

namespace ingot {

struct KeyRange {
  // The first key and the end, for each row. Empty if every row may see every key.
  llvm::SmallVector<mlir::Value> bounds;
  // The score without the masks that the bounds replace.
  mlir::Value score;
};

// A mask that compares positions gives its bounds as a formula. With `reads_masks`, any other is
// searched for them as the model runs.
KeyRange FindKeyRange(Formula& formula, mlir::Value score, bool reads_masks, GraphBuilder& graph);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_ATTENTION_KEY_RANGE_H_
