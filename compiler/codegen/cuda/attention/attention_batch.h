// One batch of an `attention`, as the threads of a block read it.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_ATTENTION_ATTENTION_BATCH_H_
#define INGOT_COMPILER_CODEGEN_CUDA_ATTENTION_ATTENTION_BATCH_H_

#include "compiler/codegen/access.h"
#include "compiler/codegen/cuda/tile.h"

namespace ingot::cuda {

class AttentionBatch {
 public:
  AttentionBatch(Code& code, AttentionOp op, const Dim& batch)
      : code_(code), op_(op), batch_(batch) {}

  Index IndexOf(mlir::Value tensor, const Dim& line, Dims last = {}) const {
    return InBatch(op_, tensor, batch_, line, last);
  }
  // An operand as a matrix [lines, last axis], or its transpose.
  MatrixReader Reader(mlir::Value tensor, bool transposed = false) const;

  // The first key and the end of those that rows see between them, for `count` rows from `first`
  // on. Rows past the last see nothing.
  std::pair<Dim, Dim> Hull(const Dim& first, int64_t count) const;
  // An expression for whether `key` lies in such a range.
  std::string Sees(const std::pair<Dim, Dim>& range, const Dim& key) const;

  // An expression for a scalar of the region, in each lane of `elements`. The first call gives the
  // products of the row and the keys.
  std::string Compute(Elements& elements, mlir::Value scalar, const Dim& row, const Dim& key,
                      const Val* products = nullptr) const;

 private:
  Code& code_;
  mutable AttentionOp op_;
  Dim batch_;
};

// For the product of a tensor's lines with those of another, [own, n] times [other, n] transposed.
MatmulShape AcrossLines(mlir::Value tensor, const Dim& own, mlir::Value other, const Dim& others);
// For [own, lines] times a tensor [lines, n].
MatmulShape OverLines(const Dim& own, mlir::Value tensor, const Dim& lines);

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_ATTENTION_ATTENTION_BATCH_H_
