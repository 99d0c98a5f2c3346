// A matmul or a convolution, seen as one thing: for each batch and each tap of the window, [rows,
// depth] times [depth, columns], summed over the taps.
//
// For a convolution the rows are the output's pixels, and the batches its groups. No matrix of
// patches is ever built: a row of the left-hand side is a pointer to one pixel's channels. For a
// matmul over several axes, the last is the depth and the others are the taps.
//
// Narrow types may be packed in words of 32 bits. The depth then counts words, and both sides are
// addressed as i32.

#ifndef INGOT_COMPILER_CODEGEN_CPU_CONTRACTIONS_CONTRACTION_H_
#define INGOT_COMPILER_CODEGEN_CPU_CONTRACTIONS_CONTRACTION_H_

#include "compiler/codegen/cpu/contractions/tile.h"
#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/cpu/language/code.h"
#include "ops/ops.h"
#include "ops/reads.h"

namespace ingot::cpu {

class Contraction {
 public:
  explicit Contraction(mlir::Operation* anchor);
  static bool IsAnchorOf(KernelOp kernel);

  Dim batches;
  Dim rows;
  Dim columns;
  Dim depth;
  Dim taps;

  // The right-hand side, [batches, panels, taps, depth, width]. It is one of the kernel's operands,
  // or a row of one.
  mlir::Value packed() const;
  // Its start, as elements or as words.
  Address Panels(Code& code) const {
    return AsRead(AddressByStrides(code, packed(), Index(RankOf(packed()))));
  }

  // If the sides are words: the type of the elements in those of the left-hand side.
  std::optional<ElementType> in_words() const;
  Tile TileFor(const Target& target) const;
  // The words of depth that AMX multiplies at once, if it takes this matmul.
  std::optional<int64_t> AmxStep(const Target& target) const;
  mlir::Value result() const { return anchor_->getResult(0); }
  Index ResultIndex(const Dim& batch, const Dim& row, const Dim& column) const;

  // Takes `count` rows of a panel's sums, from `first_row` on, through the epilogue of `kernel`.
  void FinishRows(Code& code, KernelOp kernel, const Dim& batch, const Dim& panel,
                  const Dim& first_row, const Dim& count, Address sums) const;

  // What is the same for all of a row's taps.
  struct RowStart {
    Address first_tap;  // May lie in the padding, outside the image.
    Index pixel;        // Of the output, along each spatial axis.
  };
  RowStart StartRow(Code& code, const Dim& batch, const Dim& row) const;
  // Whether a tap of the row lies in the image. Null if there is no padding.
  Val IsInside(Code& code, const RowStart& start, const Dim& tap) const;
  // Whether the padding is so wide that whole tiles often lie in it, as with a large dilation.
  bool HasWidePadding() const;
  // The row's elements for one tap: zeros, if that lies in the padding.
  Address RowAt(Code& code, const RowStart& start, const Dim& tap) const;
  // The elements at `index` of the left-hand side, as a tile reads them.
  Address PixelAt(Code& code, const Index& index) const {
    return AsRead(AddressByStrides(code, lhs(), index));
  }
  // From one depth to the next in a row.
  Dim DepthStride() const;

 private:
  mlir::Value lhs() const { return anchor_->getOperand(0); }
  Address AsRead(Address address) const;

  mlir::Operation* anchor_;
  int64_t per_word_ = 1;
  Window window_;  // Empty for a matmul.
  Dims batch_shape_;
  Dims row_shape_;
  Dims tap_shape_;
};

// Whether the kernel is of a depthwise convolution, and first computes a 1x1 one.
inline bool HasExpansion(KernelOp kernel) {
  return kernel.getAnchor() == Anchor::kWindow && AnchorsOf(kernel).size() == 2;
}

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_CONTRACTIONS_CONTRACTION_H_
