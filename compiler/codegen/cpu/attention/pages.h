// The two matmuls of a strip of a paged attention. They read the pages where those lie, since in
// decoding a copy would take longer than the matmuls do.

#ifndef INGOT_COMPILER_CODEGEN_CPU_ATTENTION_PAGES_H_
#define INGOT_COMPILER_CODEGEN_CPU_ATTENTION_PAGES_H_

#include "compiler/codegen/cpu/attention/row_block.h"
#include "compiler/codegen/cpu/contractions/tile.h"

namespace ingot::cpu {

class Pages {
 public:
  Pages(Code& code, KernelOp kernel, AttentionOp op, const Dim& batch, const Strip& strip)
      : code_(code), kernel_(kernel), op_(op), batch_(batch), strip_(strip) {}

  // Products past the strip's last key may be anything.
  void MultiplyKeys(const Matrix& queries, const Matrix& products) const;
  void MultiplyValues(const Matrix& weights, Multiplier::Sink sink) const;

 private:
  // One page of the keys or the values, which has been looked up.
  struct Page {
    mlir::Value tensor;
    Dim number;
    Elements::Settled settled;
  };

  Page Open(mlir::Value tensor, const Dim& number) const;
  Index IndexIn(const Page& page, const Dim& slot, const Dim& feature) const;
  Dim PageOfStrip(const Dim& i) const { return FloorDiv(strip_.key, kPageKeys) + i; }

  Tile TileFor(const Dim& columns) const;
  void ForEachTile(const Tile& tallest,
                   llvm::function_ref<void(const Tile&, const Dim& row)> body) const;
  TileOperands RowsOf(const Matrix& matrix, const Tile& tile, const Dim& row) const;
  bool StartsLine(mlir::Value tensor, int64_t vector) const;

  Code& code_;
  KernelOp kernel_;
  mutable AttentionOp op_;
  Dim batch_;
  Strip strip_;
};

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_ATTENTION_PAGES_H_
