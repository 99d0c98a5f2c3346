// The register block at the heart of matmuls, convolution and attention: a few rows by a
// few vectors of sums, which stay in registers for the whole depth of the matmul.

#ifndef INGOT_COMPILER_CODEGEN_CPU_CONTRACTIONS_TILE_H_
#define INGOT_COMPILER_CODEGEN_CPU_CONTRACTIONS_TILE_H_

#include <functional>
#include <optional>
#include <vector>

#include "compiler/codegen/cpu/language/code.h"

namespace ingot::cpu {

// Memory to fetch during a matmul, a little with each step of its depth: at most a cache line.
struct Lookahead {
  Address start;
  Dim bytes_per_step;
};

struct TileOperands {
  std::vector<Address> rows;  // Of the left-hand side, each at depth 0.
  Dim stride = 1;             // From one depth to the next in a row.
  Address panel;              // The right-hand side, [depth, width].
  Dim depth;
  std::optional<ElementType> in_words;  // As in Contraction.
  std::vector<Lookahead> lookaheads;
  // If it is set, it gives the panel's vectors in place of memory.
  std::function<Val(const Dim& depth, int64_t vector)> compute;
};

// The sums are a State, row by row.
struct Tile {
  int64_t rows;
  int64_t vectors;
  int64_t lanes;
  ElementType type;

  // The tallest tile `width` wide that the registers hold.
  static Tile Tallest(int64_t width, ElementType type, const Target& target);
  Tile WithRows(int64_t count) const { return {count, vectors, lanes, type}; }
  int64_t width() const { return vectors * lanes; }

  State Zeros(Code& code) const;
  State Load(Code& code, Address from, const Dim& row_stride) const;
  void Store(Code& code, Address to, const Dim& row_stride, const State& sums) const;
  State Accumulate(Code& code, const TileOperands& operands, State sums) const;
};

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_CONTRACTIONS_TILE_H_
