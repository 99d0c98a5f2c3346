// The matrix M of `to_tiles` and `from_tiles`.

#ifndef INGOT_OPS_CONTRACTIONS_TILE_MATRIX_H_
#define INGOT_OPS_CONTRACTIONS_TILE_MATRIX_H_

#include <cstdint>
#include <vector>

namespace ingot {

struct TileMatrix {
  std::vector<double> elements;  // Row by row.
  int64_t columns;

  template <typename Op>
  static TileMatrix Of(Op op) {
    return {op.getMatrix().vec(), static_cast<int64_t>(op.getSize())};
  }

  int64_t rows() const { return std::ssize(elements) / columns; }
  double at(int64_t row, int64_t column) const { return elements[row * columns + column]; }
};

}  // namespace ingot

#endif  // INGOT_OPS_CONTRACTIONS_TILE_MATRIX_H_
