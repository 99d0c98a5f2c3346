// Gives a convolution over few channels a separate `pad`. passes.td has an example.

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace ingot {

#define GEN_PASS_DEF_EXPOSEPADDING
#include "compiler/passes/passes.h.inc"

struct ExposePaddingPass : impl::ExposePaddingBase<ExposePaddingPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    RewriteInOrder(function, [](mlir::Operation* op, GraphBuilder& graph) -> mlir::Value {
      auto conv = mlir::dyn_cast<ConvOp>(op);
      if (!conv || !conv.HasThinInput()) return {};
      Window window = conv.window();
      const mlir::Value padded = graph.TakePadding(conv.getInput(), window, 0);
      return graph.Conv(padded, conv.getFilter(), window, static_cast<int64_t>(conv.getGroups()));
    });
  }
};

}  // namespace ingot
