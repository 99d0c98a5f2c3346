// Makes a kernel of each anchor and its epilogue.

#include "compiler/passes/fusion/epilogue.h"
#include "compiler/passes/passes.h"

namespace ingot {

void FuseEpilogues(mlir::func::FuncOp function, const PassOptions&) {
  Order order(function);
  std::vector<mlir::Operation*> anchors;
  for (mlir::Operation& op : function.front()) {
    if (AnchorOf(&op) != Anchor::kLoop) anchors.push_back(&op);
  }
  // Where two anchors meet in a sum the later takes it, so that neither has to wait.
  for (mlir::Operation* anchor : llvm::reverse(anchors)) {
    const Epilogue epilogue = FindEpilogue(anchor, order);
    order.Outline(epilogue.group, AnchorOf(anchor)).setStop(epilogue.stop);
  }
}

}  // namespace ingot
