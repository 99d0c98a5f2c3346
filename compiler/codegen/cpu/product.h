// A matrix product or a convolution, seen as one thing: for each batch and each tap of the window,
// [rows, depth] times [depth, columns], summed over the taps.
//
// For a convolution the rows are the output's pixels, and the batches its groups. No matrix of
// patches is ever built: a row of the left-hand side is a pointer to one pixel's channels. For
// a product over several axes, the last is the depth and the others are the taps.

#ifndef INGOT_COMPILER_CODEGEN_CPU_PRODUCT_H_
#define INGOT_COMPILER_CODEGEN_CPU_PRODUCT_H_

#include "compiler/codegen/cpu/code.h"
#include "ops/ops.h"

namespace ingot::cpu {

class MatrixProduct {
 public:
  explicit MatrixProduct(mlir::Operation* anchor);

  Dim batches;
  Dim rows;
  Dim columns;
  Dim depth;
  Dim taps;

  // The right-hand side, [batches, panels, taps, depth, width]. It is one of the kernel's operands,
  // unless the kernel widens quantized weights.
  mlir::Value packed() const;
  mlir::Value result() const { return anchor_->getResult(0); }
  Index ResultIndex(const Dim& batch, const Dim& row, const Dim& column) const;

  // What is the same for all of a row's taps.
  struct RowStart {
    Address first_tap;  // May lie in the padding, outside the image.
    Index pixel;        // Of the output, along each spatial axis.
  };
  RowStart StartRow(Code& code, const Dim& batch, const Dim& row) const;
  // The row's elements for one tap: zeros, if that lies in the padding.
  Address RowAt(Code& code, const RowStart& start, const Dim& tap) const;
  // From one depth to the next in a row.
  Dim DepthStride() const { return StrideAlong(RankOf(anchor_->getOperand(0)) - 1); }

 private:
  Dim StrideAlong(size_t axis) const;

  mlir::Operation* anchor_;
  Window window_;  // Empty for a matrix product.
  Dims batch_shape_;
  Dims row_shape_;
  Dims tap_shape_;
};

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_PRODUCT_H_
