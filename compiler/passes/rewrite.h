// What passes have in common. A graph is one block in topological order, so a walk in that order
// sees each operation after all that it depends on, and takes time in proportion to the graph.

#ifndef INGOT_COMPILER_PASSES_REWRITE_H_
#define INGOT_COMPILER_PASSES_REWRITE_H_

#include "llvm/ADT/DenseSet.h"
#include "ops/graph_builder.h"
#include "ops/model.h"

namespace ingot {

// Replaces each operation that folds, or for which `rewrite` gives a value. What `rewrite` builds
// goes just before the operation, and is not visited.
void RewriteInOrder(mlir::func::FuncOp function,
                    llvm::function_ref<mlir::Value(mlir::Operation*, GraphBuilder&)> rewrite);

void RemoveUnused(mlir::func::FuncOp function);

// Leaves one of each set of operations that are equal and have equal operands.
void MergeEqual(mlir::func::FuncOp function);

// The locations of `result` and of everything between it and `input`, as one.
mlir::Location LocationBetween(mlir::Value input, mlir::Value result);

// Tells which values depend on no input, and on no symbol that the rank does not decide.
class Constants {
 public:
  bool Contains(mlir::Value value);

 private:
  llvm::DenseMap<mlir::Value, bool> known_;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_REWRITE_H_
