#include "compiler/passes/passes.h"

#include "compiler/passes/rewrite.h"

namespace ingot {

void GraphPass::Fail(const Status& error) {
  mlir::emitError(getOperation().getLoc(), error.message());
  signalPassFailure();
}

void GraphPass::runOnOperation() {
  for (const mlir::func::FuncOp function : RunningFunctions(getOperation())) {
    Rewrite(function);
    RemoveUnused(function);
  }
}

}  // namespace ingot
