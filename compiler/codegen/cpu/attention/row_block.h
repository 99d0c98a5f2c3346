// A block of one batch's rows, as it goes through the keys that those may see.
//
// The keys come a *chunk* at a time, which is copied once for all the rows. A *strip* of rows then
// meets the part of the chunk that lies within its ranges, and skips the rest.

#ifndef INGOT_COMPILER_CODEGEN_CPU_ATTENTION_ROW_BLOCK_H_
#define INGOT_COMPILER_CODEGEN_CPU_ATTENTION_ROW_BLOCK_H_

#include <cmath>

#include "compiler/codegen/cpu/attention/matrices.h"
#include "compiler/codegen/cpu/emitters/elements.h"

namespace ingot::cpu {

inline constexpr int64_t kChunkKeys = kPageKeys * kPagesPerChunk;
inline constexpr int64_t kMostBlockRows = 192;

// How the rows of a batch are divided into blocks of nearly equal height.
struct RowBlocks {
  explicit RowBlocks(AttentionOp op);

  Dim count;
  Dim height;
};

struct Chunk {
  Dim first;
  Dim count;
};

struct Strip {
  Dim row;  // In the block.
  Dim rows;
  Dim offset;  // Of its first key in the chunk.
  Dim key;
  Dim keys;
};

class RowBlock {
 public:
  // `ranges` needs two lines of twice kMostBlockRows.
  RowBlock(Code& code, KernelOp kernel, AttentionOp op, const Multiplier& multiplier,
           const Matrix& ranges, const Dim& batch, const Dim& number);

  const Dim& batch() const { return batch_; }
  const Dim& rows() const { return rows_; }
  // The index of a row, in a tensor that has one. `last` follows it.
  Index IndexOf(const Dim& row, Dims last = {}) const;
  // The block's rows of the queries, or of a tensor like them.
  Lines RowsOf(mlir::Value tensor) const;
  // Makes a right-hand side of a chunk of the keys or the values. Its depth is the keys, or else
  // their last axis.
  void Pack(mlir::Value tensor, const Chunk& chunk, bool depth_is_keys, const Matrix& to) const;

  // Of the keys from `first` up to `end`.
  void ForEachChunk(const Dim& first, const Dim& end,
                    llvm::function_ref<void(const Chunk&)> body) const;
  void ForEachStrip(const Chunk& chunk, int64_t height,
                    llvm::function_ref<void(const Strip&)> body) const;

  // One vector of a row of a strip.
  struct Scores {
    // A scalar of the operation's region.
    Val operator()(mlir::Value scalar) { return elements.Compute(scalar, index); }

    Elements elements;
    Index index;
    Dim position;  // In the strip.
    Val is_seen;   // Which lanes the row sees. Null if all.
  };
  // Goes along row number `row` of the strip, whose products of queries and keys lie in `products`.
  State ForEachVector(const Strip& strip, const Dim& row, const Matrix& products, State state,
                      llvm::function_ref<State(Scores&, const State&)> body) const;

 private:
  Address Bound(int64_t which, const Dim& row) const;
  // Narrows `count` rows from `first` on to those that see some of the chunk.
  void ForRowsThatSee(const Chunk& chunk, const Dim& first, const Dim& count,
                      llvm::function_ref<void(const Dim& first, const Dim& count)> body) const;
  // The first key and the end of what `count` rows see between them.
  std::pair<Dim, Dim> Hull(const Dim& first, const Dim& count) const;

  Code& code_;
  KernelOp kernel_;
  mutable AttentionOp op_;
  const Multiplier& multiplier_;
  Matrix ranges_;
  Dim batch_;
  Dim first_row_;
  Dim rows_;
};

// What a row's scores are lessened by before they are raised: their greatest, unless all are
// masked.
inline Val ShiftFor(Val greatest) {
  return Select(Equal(greatest, greatest.Like(-HUGE_VAL)), greatest.Like(0), greatest);
}

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_ATTENTION_ROW_BLOCK_H_
