#include "compiler/codegen/cpu/contractions/tile.h"

#include "compiler/codegen/cpu/language/words.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kUnroll = 4;
// Each row may need a general register for its address.
constexpr int64_t kMostRows = 8;

}  // namespace

Tile Tile::Tallest(int64_t width, ElementType type, const Target& target) {
  const int64_t lanes = target.Lanes(type);
  const int64_t vectors = width / lanes;
  // Beside the sums: a row of the panel, a broadcast element, and one to spare.
  const int64_t rows = (target.vector_registers() - vectors - 2) / vectors;
  return {std::clamp<int64_t>(rows, 1, kMostRows), vectors, lanes, ComputeType(type)};
}

State Tile::Zeros(Code& code) const {
  return State(rows * vectors, code.Number(type, 0).Spread(lanes));
}

State Tile::Load(Code& code, Address from, const Dim& row_stride) const {
  State sums;
  for (int64_t i = 0; i < rows * vectors; ++i) {
    sums.push_back(
        code.Load(code.At(from, row_stride * (i / vectors) + i % vectors * lanes), lanes));
  }
  return sums;
}

void Tile::Store(Code& code, Address to, const Dim& row_stride, const State& sums) const {
  for (int64_t i = 0; i < rows * vectors; ++i) {
    code.Store(code.At(to, row_stride * (i / vectors) + i % vectors * lanes), sums[i]);
  }
}

State Tile::Accumulate(Code& code, const TileOperands& operands, State sums) const {
  const auto steps = [&](const Dim& first, int64_t count, State carried) {
    for (int64_t step = 0; step < count; ++step) {
      const Dim k = first + step;
      for (const Lookahead& ahead : operands.lookaheads) {
        const int64_t spacing = kCacheLine / std::max<int64_t>(ahead.bytes_per_step.range().max, 1);
        if (step % std::max<int64_t>(std::bit_floor<uint64_t>(spacing), 1) == 0) {
          code.Prefetch(code.At({ahead.start.pointer, ElementType::kU8}, k * ahead.bytes_per_step));
        }
      }
      State right;
      for (int64_t v = 0; v < vectors; ++v) {
        right.push_back(operands.compute
                            ? operands.compute(k, v)
                            : code.Load(code.At(operands.panel, k * width() + v * lanes), lanes));
      }
      for (int64_t row = 0; row < rows; ++row) {
        const Val left = code.Load(code.At(operands.rows[row], k * operands.stride)).Spread(lanes);
        for (int64_t v = 0; v < vectors; ++v) {
          Val& sum = carried[row * vectors + v];
          sum = operands.in_words
                    ? MultiplyAddWords(left, right[v], sum, *operands.in_words, code.target())
                    : MultiplyAdd(left, right[v], sum);
        }
      }
    }
    return carried;
  };
  const Dim rounds = FloorDiv(operands.depth, kUnroll);
  const Dim rest = Mod(operands.depth, kUnroll);
  sums = code.Loop(rounds, sums, [&](const Dim& i, const State& carried) {
    return steps(i * kUnroll, kUnroll, carried);
  });
  if (rest.is_constant()) return steps(rounds * kUnroll, rest.constant(), sums);
  return code.Loop(rest, sums, [&](const Dim& i, const State& carried) {
    return steps(rounds * kUnroll + i, 1, carried);
  });
}

}  // namespace ingot::cpu
