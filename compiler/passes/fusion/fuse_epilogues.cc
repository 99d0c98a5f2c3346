// Makes a kernel of each anchor and its epilogue. passes.td has an example.

#include "compiler/passes/fusion/epilogue.h"
#include "compiler/passes/fusion/libraries.h"
#include "compiler/passes/passes.h"
#include "ops/contractions/library_epilogue.h"

namespace ingot {
namespace {

// Whether it gives an output, and another attention the statistics that go with that.
bool HasStatistics(mlir::Operation* op) {
  auto attention = mlir::dyn_cast<AttentionOp>(op);
  return attention && attention.getGives() == AttentionResult::kOutput &&
         llvm::any_of(attention.queries().getUsers(), [&](mlir::Operation* user) {
           auto other = mlir::dyn_cast<AttentionOp>(user);
           return other && other.IsSibling(attention);
         });
}

}  // namespace

#define GEN_PASS_DEF_FUSEEPILOGUES
#include "compiler/passes/passes.h.inc"

struct FuseEpiloguesPass : impl::FuseEpiloguesBase<FuseEpiloguesPass> {
  using FuseEpiloguesBase::FuseEpiloguesBase;

  void Rewrite(mlir::func::FuncOp function) override {
    Order order(function);
    std::vector<mlir::Operation*> anchors;
    llvm::DenseSet<mlir::Operation*> with_statistics;
    for (mlir::Operation& op : function.front()) {
      if (AnchorOf(&op) != Anchor::kLoop) anchors.push_back(&op);
      if (HasStatistics(&op)) with_statistics.insert(&op);
    }
    // Where two anchors meet in a sum the later takes it, so that neither has to wait.
    for (mlir::Operation* anchor : llvm::reverse(anchors)) {
      Epilogue epilogue = FindEpilogue(anchor, order, target);
      if (target.has_libraries && LibraryWins(anchor)) {
        const auto end =
            mlir::isa<AttentionOp>(anchor)
                ? llvm::find_if(epilogue.group, llvm::IsaPred<MapOp>)
                : std::ranges::mismatch(epilogue.group, FindLibraryEpilogue(anchor).group).in1;
        if (end != epilogue.group.end()) epilogue.stop = "a library's epilogue goes no further";
        epilogue.group.erase(end, epilogue.group.end());
      }
      // The two share a kernel, so the output's epilogue must not wait for the statistics.
      const auto arithmetic = llvm::find_if(epilogue.group, llvm::IsaPred<MapOp>);
      if (with_statistics.contains(anchor) && arithmetic != epilogue.group.end()) {
        epilogue.stop = "the kernel also gives the statistics of its rows";
        epilogue.group.erase(arithmetic, epilogue.group.end());
      }
      order.Outline(epilogue.group, AnchorOf(anchor)).setStop(epilogue.stop);
    }
  }
};

}  // namespace ingot
