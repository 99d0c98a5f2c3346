// Applies each operation's own folds, and merges equal operations. A graph that comes as text may
// be fused already; it is taken apart, to be fused for the target at hand.

#include "compiler/passes/fusion/outline.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace ingot {

void Simplify(mlir::func::FuncOp function, const PassOptions&) {
  function.walk(Inline);
  RemoveUnused(function);
  RewriteInOrder(function, [](mlir::Operation*, GraphBuilder&) { return mlir::Value(); });
  MergeEqual(function);
}

}  // namespace ingot
