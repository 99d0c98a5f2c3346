#include "compiler/codegen/cpu/attention/matrices.h"

#include "compiler/codegen/cpu/contractions/tile.h"
#include "compiler/codegen/cpu/language/words.h"

namespace ingot::cpu {
namespace {

using enum ElementType;

// No tile is wider.
constexpr int64_t kWidestTile = 64;

// Zero outside the line.
Val ReadVector(Code& code, const Lines& from, const Dim& line, const Dim& first, int64_t count) {
  const Lanes lanes = code.LanesBelow(first, count, from.length);
  const Val elements = from.read(line, lanes);
  return lanes.mask ? Select(lanes.mask, elements, elements.Like(0)) : elements;
}

}  // namespace

Address Matrix::At(Code& code, const Dim& line, const Dim& position, ElementType type) const {
  const Address start = code.At(code.Scratch(0, kF32), offset + line * pitch);
  return code.At({start.pointer, type}, position);
}

Matrix ScratchPlan::Reserve(const Dim& lines, int64_t length) {
  int64_t pitch = CeilDiv(std::max<int64_t>(length, 1), kWidestTile).constant() * kWidestTile;
  // Lines that lie a large power of two apart would compete for the same sets of the cache.
  if (pitch % (2 * kWidestTile) == 0) pitch += kCacheLine / 4;
  return {std::exchange(size_, size_ + (lines + 1) * pitch), pitch};
}

Lines Lines::Of(Code& code, const Matrix& matrix, const Dim& count, const Dim& length) {
  return {count, length, [&code, matrix](const Dim& line, const Lanes& lanes) {
            return code.Load(matrix.At(code, line, lanes.first), lanes.count);
          }};
}

Val Multiplier::ReadWords(Code& code, const Lines& from, const Dim& line, const Dim& first) const {
  const Val low = ReadVector(code, from, line, first * per_word_, lanes());
  if (per_word_ == 1) return low;
  return PairUp(low, ReadVector(code, from, line, first * per_word_ + lanes(), lanes()), target_);
}

void Multiplier::CopyLines(Code& code, const Lines& from, const Matrix& to) const {
  code.Loop(from.count, [&](const Dim& line) {
    code.Loop(CeilDiv(from.length, per_word_ * lanes()), [&](const Dim& vector) {
      code.Store(to.At(code, line, vector * lanes(), word_type()),
                 ReadWords(code, from, line, vector * lanes()));
    });
  });
}

// Squares are read along the lines, and turned in registers. Past the last line, that serves again.
void Multiplier::TransposeLines(Code& code, const Lines& from, const Matrix& to) const {
  code.Loop(CeilDiv(from.count, lanes()), [&](const Dim& across) {
    code.Loop(CeilDiv(from.length, per_word_ * lanes()), [&](const Dim& down) {
      State square;
      for (int64_t i = 0; i < lanes(); ++i) {
        const Dim line = code.Let(Min(across * lanes() + i, from.count - 1), from.count);
        square.push_back(ReadWords(code, from, line, down * lanes()));
      }
      for (int64_t i = 0; const Val words : Transposed(square)) {
        code.Store(to.At(code, down * lanes() + i++, across * lanes(), word_type()), words);
      }
    });
  });
}

void Multiplier::StackLines(Code& code, const Lines& from, const Matrix& to) const {
  if (per_word_ == 1) return CopyLines(code, from, to);
  code.Loop(CeilDiv(from.count, 2), [&](const Dim& pair) {
    const Dim second = code.Let(Min(2 * pair + 1, from.count - 1), from.count);
    const Val has_second = code.IsNonNegative(from.count - 2 - 2 * pair);
    code.Loop(CeilDiv(from.length, lanes()), [&](const Dim& vector) {
      const Val low =
          ReadVector(code, from, code.Let(2 * pair, from.count), vector * lanes(), lanes());
      const Val words =
          Interleave(low, ReadVector(code, from, second, vector * lanes(), lanes()), target_);
      code.Store(to.At(code, pair, vector * lanes(), kI32),
                 words & Select(has_second, words.Like(-1), words.Like(0xffff)));
    });
  });
}

void Multiplier::Multiply(Code& code, const MatrixProduct& product, Sink sink) const {
  const int64_t vectors = std::clamp<int64_t>(CeilDiv(product.columns, lanes()).range().max, 1,
                                              target_.vector_registers() / 8);
  const Tile whole = Tile::Tallest(vectors * lanes(), kF32, target_);
  code.Loop(CeilDiv(product.columns, whole.width()), [&](const Dim& panel) {
    const Dim left = panel * whole.width();
    const auto multiply = [&](const Tile& tile, const Dim& top) {
      TileOperands operands{.stride = product.lhs_is_transposed ? product.lhs.pitch : 1,
                            .panel = {{}, word_type()},
                            .depth = CeilDiv(product.depth, per_word_),
                            .in_words = per_word_ == 2 ? std::optional(kBF16) : std::nullopt,
                            .compute = [&](const Dim& k, int64_t vector) {
                              return code.Load(
                                  product.rhs.At(code, k, left + vector * lanes(), word_type()),
                                  lanes());
                            }};
      for (int64_t i = 0; i < tile.rows; ++i) {
        operands.rows.push_back(product.lhs_is_transposed
                                    ? product.lhs.At(code, 0, top + i, word_type())
                                    : product.lhs.At(code, top + i, 0, word_type()));
      }
      for (int64_t i = 0; const Val sums : tile.Accumulate(code, operands, tile.Zeros(code))) {
        sink(top + i / tile.vectors, left + i % tile.vectors * lanes(), sums);
        ++i;
      }
    };
    const Dim tiles = FloorDiv(product.rows, whole.rows);
    code.Loop(tiles, [&](const Dim& i) { multiply(whole, i * whole.rows); });
    code.Loop(CeilDiv(Mod(product.rows, whole.rows), 2),
              [&](const Dim& i) { multiply(whole.WithRows(2), tiles * whole.rows + 2 * i); });
  });
}

void Multiplier::Store(Code& code, const MatrixProduct& product, const Matrix& result) const {
  Multiply(code, product, [&](const Dim& row, const Dim& column, Val sums) {
    code.Store(result.At(code, row, column), sums);
  });
}

void Multiplier::Add(Code& code, const MatrixProduct& product, const Matrix& result) const {
  Multiply(code, product, [&](const Dim& row, const Dim& column, Val sums) {
    const Address place = result.At(code, row, column);
    code.Store(place, code.Load(place, lanes()) + sums);
  });
}

void Multiplier::Clear(Code& code, const Matrix& matrix, const Dim& lines) const {
  code.Loop(lines * (matrix.pitch / lanes()), [&](const Dim& vector) {
    code.Store(matrix.At(code, 0, vector * lanes()), code.Number(kF32, 0).Spread(lanes()));
  });
}

}  // namespace ingot::cpu
