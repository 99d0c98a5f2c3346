// Makes a kernel of each anchor and its epilogue. passes.td has an example.

#include "compiler/passes/fusion/epilogue.h"
#include "compiler/passes/fusion/library_epilogue.h"
#include "compiler/passes/passes.h"

namespace ingot {

#define GEN_PASS_DEF_FUSEEPILOGUES
#include "compiler/passes/passes.h.inc"

struct FuseEpiloguesPass : impl::FuseEpiloguesBase<FuseEpiloguesPass> {
  using FuseEpiloguesBase::FuseEpiloguesBase;

  void Rewrite(mlir::func::FuncOp function) override {
    Order order(function);
    std::vector<mlir::Operation*> anchors;
    for (mlir::Operation& op : function.front()) {
      if (AnchorOf(&op) != Anchor::kLoop) anchors.push_back(&op);
    }
    // Where two anchors meet in a sum the later takes it, so that neither has to wait.
    for (mlir::Operation* anchor : llvm::reverse(anchors)) {
      Epilogue epilogue = FindEpilogue(anchor, order);
      if (target.has_libraries && LibraryWins(anchor)) {
        const std::vector<mlir::Operation*> taken = FindLibraryEpilogue(anchor).group;
        const auto end = std::ranges::mismatch(epilogue.group, taken).in1;
        if (end != epilogue.group.end()) epilogue.stop = "a library's epilogue goes no further";
        epilogue.group.erase(end, epilogue.group.end());
      }
      order.Outline(epilogue.group, AnchorOf(anchor)).setStop(epilogue.stop);
    }
  }
};

}  // namespace ingot
