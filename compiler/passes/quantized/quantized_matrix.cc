#include "compiler/passes/quantized/quantized_matrix.h"

namespace ingot {

DequantizeOp QuantizedMatrixOf(mlir::Value matrix) {
  if (RankOf(matrix) != 2 || !IsStatic(ShapeOf(matrix)) || BytesOf(matrix) == 0) return {};
  const Index index = Positions("i", ShapeOf(matrix));
  ElementSource source{matrix, index};
  for (;;) {
    mlir::Operation* op = source.tensor.getDefiningOp();
    if (IsView(op)) {
      source = mlir::cast<IndexMapOp>(op).Sources(source.index).front();
    } else if (DefiningMap(source.tensor, Fn::kCast) && IsFloat(ElementOf(source.tensor))) {
      source.tensor = op->getOperand(0);
    } else {
      break;
    }
  }
  auto blocks = source.tensor.getDefiningOp<DequantizeOp>();
  if (!blocks || RankOf(blocks) != 3 || !IsStatic(ShapeOf(blocks)) ||
      ElementOf(matrix) == ElementType::kF64)
    return {};
  const Shape& shape = ShapeOf(blocks);
  const bool matches = shape[0] == ShapeOf(matrix)[1] && Mod(shape[2], kLeastBlock) == 0 &&
                       source.index[0] == index[1] &&
                       CancelRemainders(source.index[1] * shape[2] + source.index[2]) == index[0];
  return matches ? blocks : DequantizeOp();
}

mlir::Value MatrixOfBlocks(mlir::Value blocks, const Dim& depth, GraphBuilder& graph) {
  const Shape& shape = ShapeOf(blocks);
  const mlir::Value columns = graph.Reshape(blocks, {shape[0], shape[1] * shape[2]});
  return graph.Transpose(graph.SliceAxis(columns, 1, 0, depth), {1, 0});
}

}  // namespace ingot
