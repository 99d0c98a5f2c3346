#include "compiler/passes/lowering/panels.h"

namespace ingot {

// Wider panels load less per multiplication, but may waste lanes past the last column.
int64_t PanelWidth(const Dim& columns, ElementType type, const TargetDescription& target) {
  const int64_t lanes = target.vector_bytes / std::max<int64_t>(ByteSize(type), 4);
  const int64_t widest = target.vector_registers / 8;
  if (!columns.is_constant()) return widest * lanes;
  const auto cost = [&](int64_t vectors) {
    const int64_t computed = CeilDiv(columns, vectors * lanes).constant() * vectors;
    return static_cast<double>(computed) * (1 + 0.5 / static_cast<double>(vectors * vectors));
  };
  int64_t best = widest;
  for (int64_t vectors = widest - 1; vectors > 0; --vectors) {
    if (cost(vectors) < cost(best)) best = vectors;
  }
  return best * lanes;
}

bool CanTakeWords(mlir::Operation* op, int64_t count) {
  auto conv = mlir::dyn_cast<ConvOp>(op);
  if (conv ? conv.IsDepthwise() || conv.HasThinInput()
           : !mlir::isa<DotOp>(op) || !mlir::cast<DotOp>(op).batch().empty()) {
    return false;
  }
  const Shape& rhs = ShapeOf(op->getOperand(1));
  return IsStatic(Dims(rhs).last(2)) && Product(rhs) != 0 && Mod(rhs.end()[-2], count) == 0;
}

mlir::Value PackWords(mlir::Value rhs, int64_t groups, int64_t width, int64_t count,
                      GraphBuilder& graph) {
  const Dims shape = ShapeOf(rhs);
  const Shape words =
      Join({shape.first(shape.size() - 2), Shape{FloorDiv(shape.end()[-2], count)}});
  const int64_t last = RankOf(rhs);
  const auto turned = [&](mlir::Value value, const Dim& rows, const Dim& columns) {
    return graph.MoveAxis(graph.Reshape(value, Join({words, Shape{rows, columns}})), last,
                          last - 1);
  };
  const mlir::Value woven =
      graph.Reshape(turned(rhs, count, shape.back()), Join({words, Shape{shape.back() * count}}));
  const mlir::Value packed = graph.Packed(woven, 0, groups, width * count);
  return graph.Reshape(turned(packed, shape.back(), count), Join({shape}));
}

}  // namespace ingot
