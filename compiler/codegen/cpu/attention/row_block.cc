#include "compiler/codegen/cpu/attention/row_block.h"

#include "compiler/codegen/cpu/language/functions.h"

namespace ingot::cpu {
namespace {

using enum ElementType;

// Chunks and strips start at multiples of this many keys, which the width of every tile divides.
constexpr int64_t kAlignment = kPageKeys;
// The height of every tile divides this.
constexpr int64_t kRowUnit = 24;

Dim Aligned(const Dim& key) { return FloorDiv(key, kAlignment) * kAlignment; }

}  // namespace

RowBlocks::RowBlocks(AttentionOp op) {
  const Dim rows = Product(op.rows());
  if (kPagedAttribute.Of(op)) {
    // Pages are not copied, so short blocks cost little. In decoding, each token gets its own.
    const Dim tall = Min(FloorDiv(rows, 4 * kRowUnit), 4) * kRowUnit;
    height = Max(tall, Min(Max(Product(op.rows().subspan(1)), 1), kMostBlockRows));
    count = CeilDiv(rows, height);
    return;
  }
  count = CeilDiv(rows, kMostBlockRows);
  height = Min(CeilDiv(CeilDiv(rows, count), kRowUnit) * kRowUnit, kMostBlockRows);
}

RowBlock::RowBlock(Code& code, KernelOp kernel, AttentionOp op, const Multiplier& multiplier,
                   const Matrix& ranges, const Dim& batch, const Dim& number)
    : code_(code),
      kernel_(kernel),
      op_(op),
      multiplier_(multiplier),
      ranges_(ranges),
      batch_(batch) {
  const Dim all = Product(op.rows());
  const RowBlocks blocks(op);
  first_row_ = code.Let(number * blocks.height, all + kMostBlockRows * blocks.count);
  rows_ = code.Let(Max(Min(all - first_row_, blocks.height), 0), Min(all, kMostBlockRows) + 1);
  if (!op.getRanged()) return;
  code.Loop(rows_, [&](const Dim& row) {
    const Index index = IndexOf(row);
    const Val zero = code.Integer(0);
    const Val keys = code.Evaluate(op.key_count());
    const Val begin = AtLeast(Elements(code, kernel).Compute(op.range()[0], index), zero);
    const Val end = AtMost(Elements(code, kernel).Compute(op.range()[1], index), keys);
    // An empty range must add nothing to a hull.
    code.Store(Bound(0, row), Select(Less(begin, end), begin, keys));
    code.Store(Bound(1, row), Select(Less(begin, end), end, zero));
  });
}

Address RowBlock::Bound(int64_t which, const Dim& row) const {
  return ranges_.At(code_, which, row, kI64);
}

Index RowBlock::IndexOf(const Dim& row, Dims last) const {
  const Dim in_batch = code_.Let(first_row_ + row, Product(op_.rows()));
  return Join({Delinearize(batch_, op_.batch()), code_.Split(in_batch, op_.rows()), last});
}

Lines RowBlock::RowsOf(mlir::Value tensor) const {
  const Dim length = ShapeOf(tensor).back();
  return {rows_, length, [=, this](const Dim& row, const Lanes& lanes) {
            Elements elements(code_, kernel_, lanes, length);
            return elements.Compute(tensor, IndexOf(row, {&elements.position(), 1}));
          }};
}

void RowBlock::Pack(mlir::Value tensor, const Chunk& chunk, bool depth_is_keys,
                    const Matrix& to) const {
  const Index probe = Positions("i", ShapeOf(tensor));
  const bool lies_along_keys = CountScatteredReads(tensor, probe, probe.back()) >
                               CountScatteredReads(tensor, probe, probe.end()[-2]);
  const Dim width = ShapeOf(tensor).back();
  const auto of_key = [&](const Dim& key, const Lanes& lanes) {
    Elements elements(code_, kernel_, lanes, width);
    const Dim place = code_.Let(chunk.first + key, op_.key_count());
    return elements.Compute(tensor, InBatch(op_, tensor, batch_, place, {&elements.position(), 1}));
  };
  const auto of_feature = [&](const Dim& feature, Lanes lanes) {
    lanes.first = chunk.first + lanes.first;
    Elements elements(code_, kernel_, lanes, op_.key_count());
    return elements.Compute(tensor,
                            InBatch(op_, tensor, batch_, elements.position(), {&feature, 1}));
  };
  const Lines lines =
      lies_along_keys ? Lines{width, chunk.count, of_feature} : Lines{chunk.count, width, of_key};
  lies_along_keys == depth_is_keys ? multiplier_.TransposeLines(code_, lines, to)
                                   : multiplier_.StackLines(code_, lines, to);
}

std::pair<Dim, Dim> RowBlock::Hull(const Dim& first, const Dim& count) const {
  const Dim keys = op_.key_count();
  if (!op_.getRanged()) return {0, keys};
  const State hull = code_.Loop(count, {code_.Evaluate(keys), code_.Integer(0)},
                                [&](const Dim& i, const State& so_far) {
                                  return State{AtMost(so_far[0], code_.Load(Bound(0, first + i))),
                                               AtLeast(so_far[1], code_.Load(Bound(1, first + i)))};
                                });
  return {code_.Bind(hull[0], keys + 1), code_.Bind(hull[1], keys + 1)};
}

void RowBlock::ForEachChunk(const Dim& first, const Dim& end,
                            llvm::function_ref<void(const Chunk&)> body) const {
  const auto [first_seen, end_seen] = Hull(0, rows_);
  const Dim keys = op_.key_count();
  // Chunks decide how sums round, so paged ones lie alike in every batch.
  const Dim aligned =
      kPagedAttribute.Of(op_) ? FloorDiv(first_seen, kChunkKeys) * kChunkKeys : Aligned(first_seen);
  const Dim start = code_.Let(Max(first, aligned), keys + 1);
  const Dim length = code_.Let(Max(Min(end, end_seen) - start, 0), keys + 1);
  code_.Loop(CeilDiv(length, kChunkKeys), [&](const Dim& number) {
    const Dim count =
        Mod(length, kChunkKeys) == 0 ? kChunkKeys : Min(length - number * kChunkKeys, kChunkKeys);
    body({code_.Let(start + number * kChunkKeys, keys),
          code_.Let(count, Min(keys, kChunkKeys) + 1)});
  });
}

void RowBlock::ForEachStrip(const Chunk& chunk, int64_t height,
                            llvm::function_ref<void(const Strip&)> body) const {
  const auto within_ranges = [&](const Dim& row, const Dim& rows) {
    const auto [first, end] = Hull(row, rows);
    const Dim offset =
        Aligned(code_.Let(Min(Max(first - chunk.first, 0), kChunkKeys), kChunkKeys + 1));
    const Dim keys = Min(end - chunk.first, chunk.count) - offset;
    code_.If(code_.IsNonNegative(keys - 1), [&] {
      body({row, rows, offset, code_.Let(chunk.first + offset, op_.key_count()),
            code_.Let(keys, chunk.count + 1)});
    });
  };
  code_.Loop(CeilDiv(rows_, height), [&](const Dim& number) {
    const Dim row = number * height;
    const Dim rows = Mod(rows_, height) == 0
                         ? height
                         : code_.Let(Min(rows_ - row, height), Min(rows_, height) + 1);
    if (!op_.getRanged()) return body({row, rows, 0, chunk.first, chunk.count});
    kPagedAttribute.Of(op_) ? ForRowsThatSee(chunk, row, rows, within_ranges)
                            : within_ranges(row, rows);
  });
}

// Such rows belong to one sequence, so no row meets the values of another, which may be NaN.
void RowBlock::ForRowsThatSee(const Chunk& chunk, const Dim& first, const Dim& count,
                              llvm::function_ref<void(const Dim&, const Dim&)> body) const {
  const State span = code_.Loop(
      count, {code_.Evaluate(count), code_.Integer(0)}, [&](const Dim& i, const State& so_far) {
        const Val sees =
            Less(code_.Load(Bound(0, first + i)), code_.Evaluate(chunk.first + chunk.count)) &
            Less(code_.Evaluate(chunk.first), code_.Load(Bound(1, first + i)));
        return State{Select(sees, AtMost(so_far[0], code_.Evaluate(i)), so_far[0]),
                     Select(sees, code_.Evaluate(i + 1), so_far[1])};
      });
  code_.If(Less(span[0], span[1]), [&] {
    body(first + code_.Bind(span[0], count), code_.Bind(span[1] - span[0], count + 1));
  });
}

State RowBlock::ForEachVector(const Strip& strip, const Dim& row, const Matrix& products,
                              State state,
                              llvm::function_ref<State(Scores&, const State&)> body) const {
  const Index index = IndexOf(strip.row + row);
  const auto narrow = [&](Val value) { return EmitCast(code_, value, kI64, kI32); };
  // As positions in the strip, which fit in 32 bits.
  const auto bound = [&](int64_t which) {
    const Val position = code_.Load(Bound(which, strip.row + row)) - code_.Evaluate(strip.key);
    return narrow(AtMost(AtLeast(position, position.Like(0)), code_.Evaluate(strip.keys)));
  };
  const Val begin = op_.getRanged() ? bound(0) : Val();
  const Val length = begin ? AtLeast(bound(1), begin) - begin : Val();
  return code_.VectorLoop(
      strip.keys, multiplier_.lanes(), std::move(state),
      [&](const Lanes& lanes, const State& carried) {
        Scores scores{Elements(code_, kernel_, {strip.key + lanes.first, lanes.count, lanes.mask},
                               op_.key_count()),
                      index, lanes.first, lanes.mask};
        scores.index.push_back(scores.elements.position());
        scores.elements.Provide(op_.product(), scores.index,
                                code_.Load(products.At(code_, row, lanes.first), lanes.count));
        if (begin) {
          const Val lane = narrow(code_.Evaluate(code_.LaneNumbers(lanes.count)));
          scores.is_seen = Less(lane + (narrow(code_.Evaluate(lanes.first)) - begin), length,
                                /*is_signed=*/false);
        }
        return body(scores, carried);
      });
}

}  // namespace ingot::cpu
