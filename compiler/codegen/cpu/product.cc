#include "compiler/codegen/cpu/product.h"

#include "compiler/codegen/cpu/access.h"

namespace ingot::cpu {

MatrixProduct::MatrixProduct(mlir::Operation* anchor) : anchor_(anchor) {
  const Dims output = ShapeOf(result());
  const Dims rhs = ShapeOf(anchor->getOperand(1));
  if (auto conv = mlir::dyn_cast<ConvOp>(anchor)) {
    window_ = conv.window();
    batches = static_cast<int64_t>(conv.getGroups());
    columns = FloorDiv(output.back(), batches);
  } else {
    batch_shape_ = mlir::cast<DotOp>(anchor).batch();
    batches = Product(batch_shape_);
    columns = output.back();
  }
  row_shape_ = output.first(output.size() - 1).subspan(batch_shape_.size());
  rows = Product(row_shape_);
  depth = rhs[rhs.size() - 2];
  tap_shape_ = rhs.first(rhs.size() - 2).subspan(batch_shape_.size());
  taps = Product(tap_shape_);
}

mlir::Value MatrixProduct::packed() const {
  return anchor_->getOperand(1).getDefiningOp<UnpackOp>().getInput();
}

Index MatrixProduct::ResultIndex(const Dim& batch, const Dim& row, const Dim& column) const {
  const Dim channel = window_.empty() ? column : batch * columns + column;
  return Join({Delinearize(batch, batch_shape_), Delinearize(row, row_shape_), Index{channel}});
}

// Fusion admits only views with an even stride along every axis.
Dim MatrixProduct::StrideAlong(size_t axis) const {
  const mlir::Value lhs = anchor_->getOperand(0);
  const Index index = Positions("i", ShapeOf(lhs));
  return *Locate(lhs, index).offset.StrideOf(index[axis]);
}

MatrixProduct::RowStart MatrixProduct::StartRow(Code& code, const Dim& batch,
                                                const Dim& row) const {
  const mlir::Value lhs = anchor_->getOperand(0);
  Index index = ResultIndex(batch, row, 0);
  index.back() = window_.empty() ? 0 : batch * depth;
  index.resize(RankOf(lhs));
  RowStart start;
  for (size_t axis = 0; axis < window_.size(); ++axis) {
    start.pixel.push_back(code.Let(index[axis + 1], row_shape_[axis + 1]));
    index[axis + 1] = window_[axis].InputPosition(index[axis + 1], Dim(0));
  }
  const Location origin = Locate(lhs, Index(index.size()));
  Dim offset = origin.offset;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    offset = offset + index[axis] * StrideAlong(axis);
  }
  start.first_tap = code.At(BaseOf(code, origin), CancelRemainders(offset));
  return start;
}

Address MatrixProduct::RowAt(Code& code, const RowStart& start, const Dim& tap) const {
  const Index position = Delinearize(tap, tap_shape_);
  Dim offset = 0;
  if (window_.empty()) {
    size_t axis = batch_shape_.size() + row_shape_.size();
    for (const Dim& along : position) offset = offset + along * StrideAlong(axis++);
    return code.At(start.first_tap, CancelRemainders(offset));
  }
  Val inside;
  for (const auto [i, axis] : llvm::enumerate(window_)) {
    offset = offset + position[i] * axis.dilation * StrideAlong(i + 1);
    if (axis.low + axis.high == 0) continue;
    // Taken as unsigned, a negative position is beyond the end too.
    const Val source = code.Evaluate(axis.InputPosition(start.pixel[i], position[i]));
    const Val fits =
        Less(source, code.Evaluate(ShapeOf(anchor_->getOperand(0))[i + 1]), /*is_signed=*/false);
    inside = inside ? inside & fits : fits;
  }
  Address row = code.At(start.first_tap, offset);
  if (inside) {
    row.pointer = Select(inside, row.pointer, code.Zeros(depth.constant(), row.type).pointer);
  }
  return row;
}

}  // namespace ingot::cpu
