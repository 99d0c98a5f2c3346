// In decoding, these loops wait for memory. So while the first reads a page of keys it prefetches
// the same page of values, and while the second reads that it prefetches keys of the next chunk.

#include "compiler/codegen/cpu/attention/pages.h"

#include <set>

namespace ingot::cpu {
namespace {

using enum ElementType;

}  // namespace

Pages::Page Pages::Open(mlir::Value tensor, const Dim& number) const {
  Page page{tensor, code_.Let(number, FloorDiv(op_.key_count(), kPageKeys))};
  const Index open = Positions("open", Shape{kPageKeys, ShapeOf(tensor).back()});
  Elements(code_, kernel_).Settle(tensor, IndexIn(page, open[0], open[1]), open, page.settled);
  return page;
}

Index Pages::IndexIn(const Page& page, const Dim& slot, const Dim& feature) const {
  return InBatch(op_, page.tensor, batch_, page.number * kPageKeys + slot, {&feature, 1});
}

Tile Pages::TileFor(const Dim& columns) const {
  const Target& target = code_.target();
  const int64_t vectors = std::clamp<int64_t>(CeilDiv(columns, target.Lanes()).constant(), 1,
                                              target.vector_registers() / 8);
  return Tile::Tallest(vectors * target.Lanes(), kF32, target);
}

// After whole tiles comes one for what is left of a token's heads, and then single rows.
void Pages::ForEachTile(const Tile& tallest,
                        llvm::function_ref<void(const Tile&, const Dim&)> body) const {
  const Dim spare = Mod(Product(op_.rows().subspan(1)), tallest.rows);
  const std::set<int64_t, std::greater<>> heights = {
      tallest.rows, std::max<int64_t>(spare.is_constant() ? spare.constant() : 1, 1), 1};
  Dim rest = strip_.rows;
  for (const int64_t height : heights) {
    code_.Loop(FloorDiv(rest, height), [&](const Dim& i) {
      body(tallest.WithRows(height), strip_.rows - rest + i * height);
    });
    rest = Mod(rest, height);
  }
}

TileOperands Pages::RowsOf(const Matrix& matrix, const Tile& tile, const Dim& row) const {
  TileOperands operands;
  for (int64_t i = 0; i < tile.rows; ++i) operands.rows.push_back(matrix.At(code_, row + i, 0));
  return operands;
}

// Whether a tile's vector of that number is the first in its cache line, as the pool stores it.
bool Pages::StartsLine(mlir::Value tensor, int64_t vector) const {
  while (tensor.getDefiningOp() != nullptr && tensor.getDefiningOp()->getNumOperands() > 0) {
    tensor = tensor.getDefiningOp()->getOperand(0);
  }
  return vector * code_.target().Lanes() * ByteSize(ElementOf(tensor)) % kCacheLine == 0;
}

void Pages::MultiplyKeys(const Matrix& queries, const Matrix& products) const {
  const Dim depth = ShapeOf(op_.keys()).back();
  const Dim width = ShapeOf(op_.values()).back();
  const Tile tallest = TileFor(kPageKeys);
  code_.Loop(CeilDiv(strip_.keys, kPageKeys), [&](const Dim& i) {
    const Page keys = Open(op_.keys(), PageOfStrip(i));
    const Page ahead = Open(op_.values(), keys.number);
    code_.Loop(kPageKeys / tallest.width(), [&](const Dim& panel) {
      ForEachTile(tallest, [&](const Tile& tile, const Dim& row) {
        TileOperands operands = RowsOf(queries, tile, row);
        operands.depth = depth;
        operands.compute = [&](const Dim& feature, int64_t vector) {
          const Dim slot = panel * tile.width() + vector * tile.lanes;
          Elements elements(code_, kernel_, {slot, tile.lanes}, kPageKeys);
          elements.Using(keys.settled);
          if (depth == width && StartsLine(op_.values(), vector)) {
            const Index place = Delinearize(feature * kPageKeys + slot, Shape{kPageKeys, width});
            Elements(code_, kernel_)
                .Using(ahead.settled)
                .Prefetch(op_.values(), IndexIn(ahead, place[0], place[1]));
          }
          return elements.Compute(op_.keys(), IndexIn(keys, elements.position(), feature));
        };
        tile.Store(code_, products.At(code_, row, i * kPageKeys + panel * tile.width()),
                   products.pitch, tile.Accumulate(code_, operands, tile.Zeros(code_)));
      });
    });
  });
}

void Pages::MultiplyValues(const Matrix& weights, Multiplier::Sink sink) const {
  const Dim depth = ShapeOf(op_.keys()).back();
  const Dim width = ShapeOf(op_.values()).back();
  const Dim last = FloorDiv(op_.key_count(), kPageKeys) - 1;
  const Tile tallest = TileFor(width);
  const auto add_page = [&](const Tile& tile, const Dim& row, const Dim& left, const Dim& i,
                            const State& sums) {
    const Page values = Open(op_.values(), PageOfStrip(i));
    const Page ahead = Open(op_.keys(), Min(values.number + kPagesPerChunk, last));
    TileOperands operands = RowsOf(weights.From(0, i * kPageKeys), tile, row);
    operands.depth = code_.Let(Min(strip_.keys - i * kPageKeys, kPageKeys), kPageKeys + 1);
    operands.compute = [&](const Dim& step, int64_t vector) {
      const Dim slot = code_.Let(step, kPageKeys);
      const Dim feature = left + vector * tile.lanes;
      Elements elements(code_, kernel_, code_.LanesBelow(feature, tile.lanes, width), width);
      elements.Using(values.settled);
      if (depth == width && Mod(width, tile.width()) == 0 && StartsLine(op_.keys(), vector)) {
        const Index place = Delinearize(slot * width + feature, Shape{depth, kPageKeys});
        Elements(code_, kernel_)
            .Using(ahead.settled)
            .Prefetch(op_.keys(), IndexIn(ahead, place[1], place[0]));
      }
      return elements.Compute(op_.values(), IndexIn(values, slot, elements.position()));
    };
    return tile.Accumulate(code_, operands, sums);
  };
  code_.Loop(CeilDiv(width, tallest.width()), [&](const Dim& panel) {
    const Dim left = panel * tallest.width();
    ForEachTile(tallest, [&](const Tile& tile, const Dim& row) {
      const State sums = code_.Loop(
          CeilDiv(strip_.keys, kPageKeys), tile.Zeros(code_),
          [&](const Dim& i, const State& so_far) { return add_page(tile, row, left, i, so_far); });
      for (int64_t i = 0; i < std::ssize(sums); ++i) {
        sink(row + i / tile.vectors, left + i % tile.vectors * tile.lanes, sums[i]);
      }
    });
  });
}

}  // namespace ingot::cpu
