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

// These two take a function or a kernel.
void RemoveUnused(mlir::Operation* function);

// Leaves one of each set of operations that are equal and have equal operands.
void MergeEqual(mlir::Operation* function);

// The same view as `view`, of a tensor of the same shape and any element type.
mlir::Value Through(mlir::Operation* view, mlir::Value operand, GraphBuilder& graph);

// What `value` repeats if it is a broadcast, and otherwise itself.
mlir::Value Unbroadcast(mlir::Value value);

// Whether the element at `index` is the same for all values of `position`.
bool IsRepeated(mlir::Value value, const Index& index, const Dim& position);

// Numbers each operation by how many operations before it bind a symbol or check one at run time.
// A kernel may move only among those of its own number.
llvm::DenseMap<mlir::Operation*, int64_t> StagesOf(mlir::func::FuncOp function);

// The locations of `result` and of everything between it and `input`, as one.
mlir::Location LocationBetween(mlir::Value input, mlir::Value result);

// Tells which values depend on no input, and on no symbol that the rank does not decide. A large
// mask is left out, since it takes less to compute than to store.
class Constants {
 public:
  bool Contains(mlir::Value value);

 private:
  llvm::DenseMap<mlir::Value, bool> known_;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_REWRITE_H_
