// Computes 3x3 convolutions with fewer multiplications, by Winograd's method.
//
// A tile of m by m results depends on m + 2 by m + 2 pixels. Taken as polynomials, the pixels and
// the filter are evaluated at m + 2 points along each axis; there the convolution is one matrix
// product for each point; and the results are interpolated back. With m = 4 that takes 36
// multiplications in place of 144, but the filter grows fourfold. So a cost model chooses m, or
// leaves the convolution as it is.
//
// A filter's gradient takes the same steps with the roles of the filter and the result exchanged.

#include <cmath>

#include "compiler/passes/layout/panels.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/products/exact_sums.h"
#include "compiler/passes/products/toom_cook.h"
#include "compiler/passes/rewrite.h"
#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Value;

constexpr int64_t kTaps = ToomCook::kTaps;
// Costs are in vector multiply-adds. A core reads about this many bytes of memory during one.
constexpr double kBytesPerMultiply = 6;
// Of transforming one vector of one point.
constexpr double kTransformCost = 14;
constexpr double kLeastGain = 1.15;

bool Suits(ConvOp conv) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.size == kTaps && axis.stride == 1 && axis.dilation == 1;
  };
  return ElementOf(conv) == ElementType::kF32 && conv.getGroups() == 1 && RankOf(conv) == 4 &&
         !conv.HasThinInput() && llvm::all_of(conv.window(), is_plain) && !MustBeExact(conv);
}

// The side of the tiles that cost least, or 0 for none. `shape` is that of the convolution's
// result.
int64_t ChooseTiles(const Shape& shape, const Dim& depth, bool is_training, int64_t lanes) {
  const auto vectors = [&](const Dim& channels) {
    return static_cast<double>(Typical(CeilDiv(channels, lanes)));
  };
  const double weights = static_cast<double>(Typical(depth)) * vectors(shape.back());
  // An open batch is mostly of one sample, but not in training.
  const int64_t batch =
      is_training ? Typical(shape[0]) : std::max<int64_t>(shape[0].range().min, 1);
  const auto count = [&](int64_t side) {
    return static_cast<double>(batch * Typical(CeilDiv(shape[1], side) * CeilDiv(shape[2], side)));
  };
  // Reading and multiplying overlap, but not wholly.
  const auto product = [&](double rows) {
    return weights * std::hypot(rows, static_cast<double>(lanes) * 4 / kBytesPerMultiply);
  };

  double least = kTaps * kTaps * product(count(1)) / kLeastGain;
  int64_t best = 0;
  for (const int64_t side : {2, 4}) {
    const double transformed =
        count(side) * (vectors(depth) + vectors(shape.back())) + (is_training ? 2 * weights : 0);
    const double cost =
        std::pow(side + kTaps - 1, 2) * (product(count(side)) + kTransformCost * transformed);
    if (cost < least) std::tie(least, best) = std::pair(cost, side);
  }
  return best;
}

Shape TilesOf(const Shape& image, int64_t side) {
  return {CeilDiv(image[1], side), CeilDiv(image[2], side)};
}

// Each panel of the filter is transformed as an image of its own, which leaves the result packed.
Value TransformFilter(Value filter, const TileMatrix& matrix, int64_t width, GraphBuilder& graph) {
  const Dim& depth = ShapeOf(filter)[2];
  const Value panels = graph.Packed(filter, 0, 1, width).getDefiningOp<UnpackOp>().getInput();
  const Dim& count = ShapeOf(panels)[1];
  const Value images = graph.Reshape(panels, {count, kTaps, kTaps, depth * width});
  const Value tiles = graph.ToTiles(images, matrix, 1, {0, 0}, {1, 1});
  const Dim& points = ShapeOf(tiles).front();
  return graph.create<UnpackOp>(WithShape(filter, {points, depth, ShapeOf(filter).back()}),
                                graph.Reshape(tiles, {points, 1, count, depth, width}), 1);
}

Value Convolve(ConvOp conv, bool is_training, const PassOptions& options, GraphBuilder& graph) {
  const Shape& shape = ShapeOf(conv);
  const int64_t side =
      ChooseTiles(shape, ShapeOf(conv.getInput()).back(), is_training, options.vector_bytes / 4);
  if (side == 0) return {};
  const ToomCook matrices(side);
  const int64_t width = PanelWidth(shape.back(), ElementType::kF32, options);
  const Value filter = TransformFilter(conv.getFilter(), matrices.filter, width, graph);
  const Value tiles =
      graph.ToTiles(conv.getInput(), matrices.image, side, conv.getLow(), TilesOf(shape, side));
  return graph.FromTiles(graph.Dot(tiles, filter), matrices.result, shape);
}

// If `dot` is a filter's gradient, [1, channels, 3, 3, n, y, x] times [1, n, y, x, outputs]: the
// padded image whose windows its left-hand side is.
Value PaddedImageOf(DotOp dot) {
  const Shape& lhs = ShapeOf(dot.getLhs());
  if (ElementOf(dot) != ElementType::kF32 || dot.getDepthRank() != 3 || dot.batch().size() != 1 ||
      lhs.size() != 7 || lhs[0] != 1 || lhs[2] != kTaps || lhs[3] != kTaps) {
    return {};
  }
  const Index at = Positions("i", lhs);
  const Index wanted = {at[4], at[5] + at[2], at[6] + at[3], at[1]};
  ElementSource source{dot.getLhs(), at};
  while (source.index != wanted && IsView(source.tensor.getDefiningOp())) {
    source = ReadsOf(source.tensor.getDefiningOp(), source.index).front();
  }
  const bool is_whole =
      ShapeOf(source.tensor) == Shape{lhs[4], lhs[5] + (kTaps - 1), lhs[6] + (kTaps - 1), lhs[1]};
  return source.index == wanted && is_whole ? source.tensor : Value();
}

Value FilterGradient(DotOp dot, const PassOptions& options, GraphBuilder& graph) {
  Value image = PaddedImageOf(dot);
  if (!image) return {};
  const Shape shape = Join({Dims(ShapeOf(dot.getRhs())).subspan(1)});
  const Dim depth = ShapeOf(image).back();
  const int64_t side = ChooseTiles(shape, depth, /*is_training=*/true, options.vector_bytes / 4);
  if (side == 0) return {};

  Sizes low = {0, 0};
  if (auto pad = image.getDefiningOp<PadOp>()) {
    const std::optional<HostTensor> fill = SplatOf(pad.getFill());
    const Shape& inner = ShapeOf(pad.getInput());
    if (fill && fill->Get<double>(0) == 0 && IsStatic(pad.getLow()) && inner[0] == shape[0] &&
        inner[3] == depth) {
      low = {pad.getLow()[1].constant(), pad.getLow()[2].constant()};
      image = pad.getInput();
    }
  }
  const ToomCook matrices(side);
  const auto by_point = [&](Value pixels, const TileMatrix& matrix, const Sizes& before) {
    const Value tiles = graph.ToTiles(pixels, matrix, side, before, TilesOf(shape, side));
    // The forward pass may have the same tiles, but they are too large to keep until now.
    tiles.getDefiningOp()->setAttr("again", graph.getUnitAttr());
    const Dims all = ShapeOf(tiles);
    return graph.Reshape(tiles, {all[0], Product(all.subspan(1, 3)), all[4]});
  };
  const Value lhs = graph.MoveAxis(by_point(image, matrices.image, low), 2, 1);
  const Value rhs =
      by_point(graph.Reshape(dot.getRhs(), shape), matrices.result.Transposed(), {0, 0});
  const Dim pairs = depth * shape.back();
  const Value sums = graph.Reshape(graph.Dot(lhs, rhs), {ShapeOf(lhs).front(), 1, 1, 1, pairs});
  const Value taps = graph.FromTiles(sums, matrices.filter.Transposed(), {1, kTaps, kTaps, pairs});
  return graph.MoveAxis(graph.Reshape(taps, {1, kTaps, kTaps, depth, shape.back()}), 3, 1);
}

}  // namespace

void Winograd(mlir::func::FuncOp function, const PassOptions& options) {
  if (options.for_cuda || !options.winograd) return;
  Constants constants;
  RewriteInOrder(function, [&](mlir::Operation* op, GraphBuilder& graph) -> Value {
    if (auto dot = mlir::dyn_cast<DotOp>(op)) return FilterGradient(dot, options, graph);
    auto conv = mlir::dyn_cast<ConvOp>(op);
    if (!conv || !Suits(conv)) return {};
    return Convolve(conv, !constants.Contains(conv.getFilter()), options, graph);
  });
}

}  // namespace ingot
