// Computes 3x3 convolutions with fewer multiplications, by Winograd's method.
//
// A tile of m by m results depends on m + 2 by m + 2 pixels. Taken as polynomials, the pixels and
// the filter are evaluated at m + 2 points along each axis; there the convolution is one matrix
// product for each point; and the results are interpolated back. With m = 4 that takes 36
// multiplications in place of 144, but the filter grows fourfold. So a cost model chooses m, or
// leaves the convolution as it is.

#include <cmath>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Value;

constexpr int64_t kTaps = 3;
// A core that reads weights from memory gets about this many bytes for each vector multiply-add.
constexpr double kBytesPerMultiply = 4;
// Transforming one vector of one point takes as long as this many multiply-adds.
constexpr double kTransformCost = 14;
constexpr double kLeastGain = 1.15;

// Beside these there is the point at infinity. Those of the larger tile are binary fractions close
// to the ones that round least.
std::vector<double> PointsFor(int64_t outputs) {
  if (outputs == 2) return {0, 1, -1};
  return {0, 0.625, -0.625, 1.5, -1.5};
}

// Of the product of (x - root), lowest first, and as many as `count`.
std::vector<double> Coefficients(const std::vector<double>& roots, size_t count) {
  std::vector<double> coefficients(count);
  coefficients[0] = 1;
  for (const double root : roots) {
    for (size_t i = count; i-- > 0;) {
      coefficients[i] = (i > 0 ? coefficients[i - 1] : 0) - root * coefficients[i];
    }
  }
  return coefficients;
}

// The three matrices of Toom-Cook multiplication.
struct Transforms {
  explicit Transforms(int64_t outputs)
      : image{{}, outputs + kTaps - 1}, filter{{}, kTaps}, result{{}, image.columns} {
    const std::vector<double> points = PointsFor(outputs);
    for (const double point : points) {
      std::vector<double> others = points;
      std::erase(others, point);
      llvm::append_range(image.elements, Coefficients(others, image.columns));
      double norm = 1;
      for (const double other : others) norm *= point - other;
      for (int k = 0; k < kTaps; ++k) filter.elements.push_back(std::pow(point, k) / norm);
    }
    llvm::append_range(image.elements, Coefficients(points, image.columns));
    filter.elements.insert(filter.elements.end(), {0, 0, 1});
    for (int i = 0; i < outputs; ++i) {
      for (const double point : points) result.elements.push_back(std::pow(point, i));
      result.elements.push_back(i + 1 == outputs ? 1 : 0);
    }
  }

  TileMatrix image;
  TileMatrix filter;
  TileMatrix result;
};

// Whoever casts the sums to integers counts on their being exact.
bool BecomesInteger(Value value) {
  return llvm::any_of(value.getUsers(), [](mlir::Operation* user) {
    if (IsView(user)) return BecomesInteger(user->getResult(0));
    auto map = mlir::dyn_cast<MapOp>(user);
    return map && map.getFn() == Fn::kCast && !IsFloat(ElementOf(map));
  });
}

bool Suits(ConvOp conv) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.size == kTaps && axis.stride == 1 && axis.dilation == 1;
  };
  return ElementOf(conv) == ElementType::kF32 && conv.getGroups() == 1 && RankOf(conv) == 4 &&
         !conv.HasThinInput() && llvm::all_of(conv.window(), is_plain) && !BecomesInteger(conv);
}

// The side of the tiles that cost least, or 0 for none.
int64_t ChooseTiles(ConvOp conv, bool filter_is_constant, int64_t lanes) {
  const Shape& shape = ShapeOf(conv);
  const auto vectors = [&](const Dim& channels) {
    return static_cast<double>(Typical(CeilDiv(channels, lanes)));
  };
  const Dim& depth = ShapeOf(conv.getInput()).back();
  const double weights = static_cast<double>(Typical(depth)) * vectors(shape.back());
  // An open batch is mostly of one sample, but not in training.
  const int64_t batch =
      filter_is_constant ? std::max<int64_t>(shape[0].range().min, 1) : Typical(shape[0]);
  const auto count = [&](int64_t side) {
    return static_cast<double>(batch *
                               Typical(CeilDiv(shape[1], side) * CeilDiv(shape[2], side)));
  };
  // Reading and multiplying overlap, but not wholly.
  const auto product = [&](double rows) {
    return weights * std::hypot(rows, static_cast<double>(lanes) * 4 / kBytesPerMultiply);
  };

  double least = kTaps * kTaps * product(count(1)) / kLeastGain;
  int64_t best = 0;
  for (const int64_t side : {2, 4}) {
    const double transformed = count(side) * (vectors(depth) + vectors(shape.back())) +
                               (filter_is_constant ? 0 : 2 * weights);
    const double cost =
        std::pow(side + kTaps - 1, 2) * (product(count(side)) + kTransformCost * transformed);
    if (cost < least) std::tie(least, best) = std::pair(cost, side);
  }
  return best;
}

Value Convolve(ConvOp conv, int64_t side, GraphBuilder& graph) {
  const Transforms transforms(side);
  const Shape& shape = ShapeOf(conv);
  const Dim& depth = ShapeOf(conv.getInput()).back();
  const Value taps = graph.Reshape(conv.getFilter(), {1, kTaps, kTaps, depth * shape.back()});
  const Value filter = graph.ToTiles(taps, transforms.filter, 1, {0, 0}, {1, 1});
  const Value tiles = graph.ToTiles(conv.getInput(), transforms.image, side, conv.getLow(),
                                    {CeilDiv(shape[1], side), CeilDiv(shape[2], side)});
  const Value products =
      graph.Dot(tiles, graph.Reshape(filter, {ShapeOf(tiles).front(), depth, shape.back()}));
  return graph.FromTiles(products, transforms.result, shape);
}

}  // namespace

void Winograd(mlir::func::FuncOp function, const PassOptions& options) {
  if (options.for_cuda || !options.winograd) return;
  Constants constants;
  RewriteInOrder(function, [&](mlir::Operation* op, GraphBuilder& graph) -> Value {
    auto conv = mlir::dyn_cast<ConvOp>(op);
    if (!conv || !Suits(conv)) return {};
    const int64_t side =
        ChooseTiles(conv, constants.Contains(conv.getFilter()), options.vector_bytes / 4);
    return side > 0 ? Convolve(conv, side, graph) : Value();
  });
  MergeEqual(function);
}

}  // namespace ingot
