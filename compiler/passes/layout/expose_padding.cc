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
    Shape low(window.size() + 2);
    Shape high(window.size() + 2);
    for (const auto [i, axis] : llvm::enumerate(window)) {
      low[i + 1] = std::exchange(axis.low, 0);
      high[i + 1] = std::exchange(axis.high, 0);
    }
    const mlir::Value padded =
        graph.Pad(conv.getInput(), graph.Scalar(ElementOf(conv), 0), low, high);
    return graph.Conv(padded, conv.getFilter(), window, static_cast<int64_t>(conv.getGroups()));
  });
}

}  // namespace ingot
