#include <algorithm>
#include <array>

#include "ops/graph_builder.h"

namespace ingot {
namespace {

// Channels are transformed in runs of this many, which stay in the cache.
constexpr int64_t kRun = 64;
// In place of an element's position: it lies outside the image.
constexpr int64_t kOutside = -1;

Status CheckOperands(mlir::Value input, int64_t rank, const TileMatrix& matrix) {
  if (ElementOf(input) != ElementType::kF32 || RankOf(input) != rank) {
    return BadInput("needs f32 of {} axes, not {}", rank, ToString(TypeOf(input)));
  }
  if (matrix.columns < 1 || matrix.elements.empty() ||
      std::ssize(matrix.elements) % matrix.columns != 0) {
    return BadInput("{} elements are not rows of {}", matrix.elements.size(), matrix.columns);
  }
  return {};
}

using Runs = std::vector<std::array<double, kRun>>;

// (M X)', for an X of `width` columns. Doing it twice gives M X M'.
Runs MultiplyAndTurn(const TileMatrix& matrix, const Runs& x, int64_t width) {
  Runs turned(width * matrix.rows());
  for (int64_t i = 0; i < std::ssize(turned); ++i) {
    for (int64_t k = 0; k < matrix.columns; ++k) {
      const double factor = matrix.at(i % matrix.rows(), k);
      const auto& run = x[k * width + i / matrix.rows()];
      for (int64_t c = 0; c < kRun && factor != 0; ++c) turned[i][c] += factor * run[c];
    }
  }
  return turned;
}

// `from` and `to` say where each element of X and of M X M' has its first channel.
void Transform(const TileMatrix& matrix, const HostTensor& input, const Sizes& from,
               HostTensor& result, const Sizes& to) {
  const int64_t channels = result.sizes().back();
  for (int64_t first = 0; first < channels; first += kRun) {
    const int64_t count = std::min(kRun, channels - first);
    Runs x(from.size());
    for (const auto [run, place] : llvm::zip(x, from)) {
      for (int64_t c = 0; c < count && place != kOutside; ++c) {
        run[c] = input.Get<double>(place + first + c);
      }
    }
    x = MultiplyAndTurn(matrix, MultiplyAndTurn(matrix, x, matrix.columns), matrix.rows());
    for (const auto [run, place] : llvm::zip(x, to)) {
      for (int64_t c = 0; c < count && place != kOutside; ++c)
        result.Set(place + first + c, run[c]);
    }
  }
}

// Calls `visit` with the places of each tile's points, and of its `size` by `size` pixels.
template <typename Visit>
void ForEachTile(const Sizes& tiles, const Sizes& image, int64_t size, int64_t step,
                 llvm::ArrayRef<int64_t> low, Visit visit) {
  const int64_t count = tiles[1] * tiles[2] * tiles[3];
  for (int64_t tile = 0; tile < count; ++tile) {
    Sizes points;
    for (int64_t i = 0; i < tiles[0]; ++i) points.push_back((i * count + tile) * tiles[4]);
    Sizes pixels;
    for (int64_t i = 0; i < size * size; ++i) {
      const int64_t sample = tile / tiles[3] / tiles[2];
      const int64_t y = tile / tiles[3] % tiles[2] * step - low[0] + i / size;
      const int64_t x = tile % tiles[3] * step - low[1] + i % size;
      const bool inside = y >= 0 && y < image[1] && x >= 0 && x < image[2];
      pixels.push_back(inside ? ((sample * image[1] + y) * image[2] + x) * image[3] : kOutside);
    }
    visit(points, pixels);
  }
}

}  // namespace

Result<TensorType> ToTilesOp::InferType() {
  const auto matrix = TileMatrix::Of(*this);
  INGOT_RETURN_IF_ERROR(CheckOperands(getInput(), 4, matrix));
  const Shape& image = ShapeOf(getInput());
  const Shape& tiles = getType().shape();
  if (tiles.size() != 5 || getLow().size() != 2 || getStep() == 0) {
    return BadInput("{} are not tiles of {}", ToString(tiles), ToString(image));
  }
  return WithShape(getInput(),
                   {matrix.rows() * matrix.rows(), image[0], tiles[2], tiles[3], image[3]});
}

Status ToTilesOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const auto matrix = TileMatrix::Of(*this);
  ForEachTile(result.sizes(), inputs[0].sizes(), matrix.columns, static_cast<int64_t>(getStep()),
              getLow(), [&](const Sizes& points, const Sizes& pixels) {
                Transform(matrix, inputs[0], pixels, result, points);
              });
  return {};
}

Result<TensorType> FromTilesOp::InferType() {
  const auto matrix = TileMatrix::Of(*this);
  INGOT_RETURN_IF_ERROR(CheckOperands(getInput(), 5, matrix));
  const Shape& tiles = ShapeOf(getInput());
  const Shape& image = getType().shape();
  if (image.size() != 4 || tiles[0] != matrix.columns * matrix.columns ||
      tiles[2] != CeilDiv(image[1], matrix.rows()) ||
      tiles[3] != CeilDiv(image[2], matrix.rows())) {
    return BadInput("{} are not tiles of {}", ToString(tiles), ToString(image));
  }
  return WithShape(getInput(), {tiles[1], image[1], image[2], tiles[4]});
}

Status FromTilesOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const auto matrix = TileMatrix::Of(*this);
  ForEachTile(inputs[0].sizes(), result.sizes(), matrix.rows(), matrix.rows(), {0, 0},
              [&](const Sizes& points, const Sizes& pixels) {
                Transform(matrix, inputs[0], points, result, pixels);
              });
  return {};
}

}  // namespace ingot
