// Gives the padding of a convolution over a thin image, such as a network's first, a `pad` of its
// own.
//
// A kernel tests for padding once per tap, which is nothing beside hundreds of channels and a lot
// beside three. Without the tests it can also read the image in whatever layout it comes.

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace ingot {

void ExposePadding(mlir::func::FuncOp function, const PassOptions&) {
  RewriteInOrder(function, [](mlir::Operation* op, GraphBuilder& graph) -> mlir::Value {
    auto conv = mlir::dyn_cast<ConvOp>(op);
    if (!conv || !conv.HasThinInput()) return {};
    Window window = conv.window();
    const mlir::Value padded = graph.TakePadding(conv.getInput(), window, 0);
    return graph.Conv(padded, conv.getFilter(), window, static_cast<int64_t>(conv.getGroups()));
  });
}

}  // namespace ingot
