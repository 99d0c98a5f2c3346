// Folds operations and merges equal ones. passes.td has an example.

#include "compiler/passes/fusion/outline.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace ingot {

#define GEN_PASS_DEF_SIMPLIFY
#include "compiler/passes/passes.h.inc"

struct SimplifyPass : impl::SimplifyBase<SimplifyPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    function.walk(Inline);
    RemoveUnused(function);
    RewriteInOrder(function, [](mlir::Operation*, GraphBuilder&) { return mlir::Value(); });
    MergeEqual(function);
  }
};

}  // namespace ingot
