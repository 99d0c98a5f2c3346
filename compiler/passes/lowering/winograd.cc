// Computes 3x3 convolutions with fewer multiplications, by Winograd's method.
//
// A tile of m by m results depends on m + 2 by m + 2 pixels. Taken as polynomials, the pixels and
// the filter are evaluated at m + 2 points along each axis; there the convolution is one matrix
// matmul for each point; and the results are interpolated back. With m = 4 that takes 36
// multiplications in place of 144, but the filter grows fourfold. So a cost model chooses m, or
// leaves the convolution as it is.
//
// Every result of a tile shares the rounding errors of all the tile's pixels and all the taps. That
// is harmless only while its own terms are about as large as theirs, so a guard compares the two,
// and the plain convolution computes the results that fail:
//
//   select(doubtful, conv(x, w) {on_demand}, from_tiles(to_tiles(x) * to_tiles(w)))
//
// A filter's gradient has no such cheap guard, and stays a plain sum.

#include <cmath>

#include "compiler/passes/lowering/panels.h"
#include "compiler/passes/lowering/toom_cook.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/precision/exact_sums.h"
#include "compiler/passes/rewrite.h"
#include "ops/reads.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;

constexpr int64_t kTaps = ToomCook::kTaps;
// Costs are in vector multiply-adds. A core reads about this many bytes of memory during one.
constexpr double kBytesPerMultiply = 6;
// Of transforming one vector of one point.
constexpr double kTransformCost = 14;
constexpr double kLeastGain = 1.15;
constexpr int64_t kLongestSmallSide = 16;

// The terms of a window must sum to more than this many times the norm of any pixel of its tile.
// Trained ResNets seldom fall below that on photographs.
constexpr double kLeastWindowOverPixel = 2;
// Weights within this factor of the usual size count as being of that size.
constexpr double kWeightSlack = 8;

bool Suits(ConvOp conv) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.size == kTaps && axis.stride == 1 && axis.dilation == 1;
  };
  const bool is_float =
      ElementOf(conv) == ElementType::kF32 || ElementOf(conv) == ElementType::kBF16;
  return is_float && conv.getGroups() == 1 && RankOf(conv) == 4 && !conv.HasThinInput() &&
         llvm::all_of(conv.window(), is_plain) && !MustBeExact(conv);
}

// What each form of one convolution takes, in vector multiply-adds.
class Costs {
 public:
  Costs(ConvOp conv, bool is_training, const TargetDescription& target)
      : lanes_(target.vector_bytes / 4),
        inputs_(Typical(ShapeOf(conv.getInput()).back())),
        outputs_(Typical(ShapeOf(conv).back())),
        is_training_(is_training),
        // Tiles are always of f32, since bf16 has too few digits for the changes of basis.
        plain_speed_(ElementOf(conv) == ElementType::kBF16 ? target.bf16_speed : 1) {}

  // For tiles of this side, or for the plain form if that is 0. `image` is [batch, height, width].
  double Of(int64_t side, const Shape& image) const {
    const int64_t step = std::max<int64_t>(side, 1);
    const auto rows =
        static_cast<double>(Typical(image[0] * CeilDiv(image[1], step) * CeilDiv(image[2], step)));
    const double weights = static_cast<double>(inputs_) * Vectors(outputs_);
    // Reading and multiplying overlap, but not wholly.
    const double product =
        weights * std::hypot(rows, static_cast<double>(lanes_) * 4 / kBytesPerMultiply);
    if (side == 0) return kTaps * kTaps * product / (kLeastGain * plain_speed_);
    const double transformed =
        rows * (Vectors(inputs_) + Vectors(outputs_)) + (is_training_ ? 2 * weights : 0);
    return std::pow(side + kTaps - 1, 2) * (product + kTransformCost * transformed);
  }

  int64_t BestSide(const Shape& shape) const {
    // An open batch is mostly of one sample, but not in training.
    const Dim batch = is_training_ ? Typical(shape[0]) : Modest(shape[0]);
    return std::ranges::min({0, 2, 4}, {},
                            [&](int64_t side) { return Of(side, {batch, shape[1], shape[2]}); });
  }

  // With fewer pixels, the larger weights of the tiles take too long to read.
  int64_t FewestPixels(int64_t side) const {
    int64_t length = 1;
    while (length < kLongestSmallSide &&
           Of(0, {1, length, length}) <= Of(side, {1, length, length}))
      ++length;
    return length * length;
  }

 private:
  double Vectors(int64_t channels) const {
    return static_cast<double>(CeilDiv(channels, lanes_).constant());
  }

  int64_t lanes_;
  int64_t inputs_;
  int64_t outputs_;
  bool is_training_;
  double plain_speed_;
};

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

// How much a pixel's channel counts in each result, against the other channels: at least, and at
// most.
struct ChannelWeights {
  Term least;
  Term most;
};

// Whether all the weights of some output are short binary fractions, as those of a box or an edge
// filter are. Plain sums of such weights can be exact, and a model may compare them with integers.
// `kernels` are the sums of magnitudes over the taps. Huge ones are whole numbers too.
Term HasExactOutput(Term kernels, GraphBuilder& graph) {
  const Term steps = kernels * 0x1p12;
  const Term all_whole(graph, graph.Reduce(Fn::kMin, Equal(steps, steps.Apply(Fn::kFloor)), {0}));
  const Term is_used = Term(graph, graph.Reduce(Fn::kMax, kernels, {0})) > 0.0;
  return {graph, graph.Reduce(Fn::kMax, all_whole & is_used, {0})};
}

// Whether some output has a tap of zero in most of the channels that it reads, as after pruning.
// All the large pixels of a window may then meet zeros.
Term HasSparseOutput(Term sizes, Term kernels, GraphBuilder& graph) {
  const auto count = [&](Term truths) {
    return Term(graph, graph.Reduce(Fn::kAdd, truths.As(ElementType::kF32), {0}));
  };
  const Term is_read = kernels > 0.0;
  const Term has_zero = Equal(Term(graph, graph.Reduce(Fn::kMin, sizes, {0, 1})), 0.0);
  return {graph, graph.Reduce(Fn::kMax, count(is_read & has_zero) > count(is_read) * 0.75, {0})};
}

// The least is zero for a channel that some output ignores, and for all channels if some output
// ignores a tap. It is NaN if a weight is not finite.
ChannelWeights WeighChannels(Value filter, GraphBuilder& graph) {
  const auto reduce = [&](Fn fn, Value terms, const Sizes& axes) {
    return Term(graph, graph.Reduce(fn, terms, axes));
  };
  const auto mean = [&](Value terms, int64_t axis) {
    return Term(graph, graph.Reduce(Fn::kAdd, terms, {axis}, /*mean=*/true));
  };
  // Each output, a column, has a scale of its own. One of zeros is exact in any form.
  const auto relative = [&](Term sums) {
    const Term usual = mean(sums, 0);
    return Select(~Equal(usual, 0.0), sums / usual, 1.0);
  };
  const Term sizes = Abs(Term(graph, filter));
  const Term kernels = reduce(Fn::kAdd, sizes, {0, 1});
  const Term taps(
      graph, graph.Reshape(reduce(Fn::kAdd, sizes, {2}), {kTaps * kTaps, ShapeOf(filter).back()}));
  const Term weakest_tap = Min(reduce(Fn::kMin, relative(taps), {0, 1}) * kWeightSlack, 1.0);
  const Term shares = relative(kernels);
  const Term usual = mean(shares, 1);
  const Term least = Min(reduce(Fn::kMin, shares, {1}) * kWeightSlack, usual) * weakest_tap;
  const Term most = Max(reduce(Fn::kMax, shares, {1}) / kWeightSlack, usual);
  const Term is_unfit = HasExactOutput(kernels, graph) | HasSparseOutput(sizes, kernels, graph);
  // Even a channel that counts for nothing must not overflow in the change of basis.
  return {Select(~is_unfit, least, 0.0), Max(most, 0x1p-20)};
}

// For each pixel of the result, the greatest of `pixels` that its tile reads.
Value GreatestInTile(Value pixels, ConvOp conv, int64_t side, GraphBuilder& graph) {
  Window tile = conv.window();
  for (WindowAxis& axis : tile) {
    axis = {
        .size = side + kTaps - 1, .stride = side, .low = axis.low, .high = axis.high + side - 1};
  }
  const Value greatest = graph.Pool(Fn::kMax, pixels, tile);
  const Shape& tiles = ShapeOf(greatest);
  const Value repeated =
      graph.Broadcast(graph.Reshape(greatest, {tiles[0], tiles[1], 1, tiles[2], 1}),
                      {tiles[0], tiles[1], side, tiles[2], side});
  const Value image = graph.Reshape(repeated, {tiles[0], tiles[1] * side, tiles[2] * side, 1});
  const Shape& shape = ShapeOf(conv);
  return graph.Slice(image, Index(4), {shape[0], shape[1], shape[2], 1}, Sizes(4, 1));
}

// The pixels of the result that Winograd's form may get wrong. The comparison also fails for a tile
// that holds a NaN or an infinity, or whose squares overflow or underflow.
Term Doubtful(ConvOp conv, int64_t side, GraphBuilder& graph) {
  const auto [least, most] = WeighChannels(graph.Widen(conv.getFilter()), graph);
  const Term image(graph, graph.Widen(conv.getInput()));
  const Term scaled = image * most;
  const Value norms =
      Sqrt(Term(graph, graph.ReduceInPlace(Fn::kAdd, scaled * scaled, {3})) + 0x1p-120);
  const Term limit = Term(graph, GreatestInTile(norms, conv, side, graph)) * kLeastWindowOverPixel;
  // Less its norm, a pixel counts for nothing if one channel outweighs the rest: a sum of so few
  // terms is small whenever their weights are.
  const Term sums = Term(graph, graph.ReduceInPlace(Fn::kAdd, Abs(image) * least, {3})) - norms;
  return ~(limit < graph.Pool(Fn::kAdd, sums, conv.window()));
}

// The kernel of `sums` skips the rows that are not `wanted`, which nobody may then use.
Term OnDemand(Term wanted, Value sums, GraphBuilder& graph) {
  const Term chosen = Select(wanted, {graph, sums}, 0.0);
  if (MapOp select = DefiningMap(chosen, Fn::kSelect))
    kOnDemandAttribute.Set(select, graph.getUnitAttr());
  return chosen;
}

Value Convolve(ConvOp conv, bool is_training, const TargetDescription& target,
               GraphBuilder& graph) {
  const Shape& shape = ShapeOf(conv);
  const Costs costs(conv, is_training, target);
  const int64_t side = costs.BestSide(shape);
  if (side == 0) return {};
  // The side suits a dynamic image of the typical size. A small one takes the plain form
  // throughout.
  const Dim pixels = shape[1] * shape[2];
  const Dim is_large =
      pixels.is_constant() ? 1 : Min(FloorDiv(pixels, costs.FewestPixels(side)), 1);
  const auto truth = [&](const Dim& bit) {
    return Term(graph, graph.DimValue(bit)).As(ElementType::kBool);
  };
  Term doubtful = Doubtful(conv, side, graph);
  if (is_large != 1) doubtful = doubtful | truth(1 - is_large);
  const Term plain = OnDemand(doubtful, graph.clone(*conv)->getResult(0), graph);

  const ToomCook matrices(side);
  const int64_t width = PanelWidth(shape.back(), ElementType::kF32, target);
  const Value filter =
      TransformFilter(graph.Widen(conv.getFilter()), matrices.filter, width, graph);
  const Value tiles = graph.ToTiles(graph.Widen(conv.getInput()), matrices.image, side,
                                    conv.getLow(), TilesOf(shape, side));
  Value products = graph.Dot(tiles, filter);
  if (is_large != 1) products = OnDemand(truth(is_large), products, graph);
  const Value fast = graph.FromTiles(products, matrices.result, shape);
  return Select(doubtful, plain, graph.Cast(fast, ElementOf(conv)));
}

}  // namespace

#define GEN_PASS_DEF_WINOGRAD
#include "compiler/passes/passes.h.inc"

struct WinogradPass : impl::WinogradBase<WinogradPass> {
  using WinogradBase::WinogradBase;

  void Rewrite(mlir::func::FuncOp function) override {
    Constants constants;
    RewriteInOrder(function, [&](mlir::Operation* op, GraphBuilder& graph) -> Value {
      auto conv = mlir::dyn_cast<ConvOp>(op);
      if (!conv || !Suits(conv)) return {};
      return Convolve(conv, !constants.Contains(conv.getFilter()), target, graph);
    });
  }
};

}  // namespace ingot
