#include "compiler/codegen/cuda/matmuls.h"

#include "compiler/codegen/access.h"
#include "compiler/codegen/cuda/taps.h"

namespace ingot::cuda {
namespace {

using mlir::Value;

Dims WithoutLast(Value tensor) { return Dims(ShapeOf(tensor)).first(RankOf(tensor) - 1); }

Matmuls OfDot(DotOp dot) {
  const Value lhs = dot.getLhs();
  const Value rhs = dot.getRhs();
  const Dims batch = dot.batch();
  const Dims depth = dot.depth();
  const Dims rows = WithoutLast(dot).subspan(batch.size());
  const Index index = Positions("i", ShapeOf(lhs));
  return {.count = Product(batch),
          .shape = {.rows = Product(rows),
                    .depth = Product(depth),
                    .columns = ShapeOf(rhs).back(),
                    .depth_last = LiesAlongDepth(rhs),
                    .depth_run = depth.back(),
                    .lhs_is_scattered = CountScatteredReads(lhs, index, index.back()) > 0},
          .lhs =
              [=](Elements& elements, const Dim& matrix, const Dim& row, const Dim& k) {
                return elements.Compute(lhs, Join({Delinearize(matrix, batch),
                                                   Delinearize(row, rows), Delinearize(k, depth)}));
              },
          .rhs =
              [=](Elements& elements, const Dim& matrix, const Dim& k, const Dim& column) {
                return elements.Compute(
                    rhs, Join({Delinearize(matrix, batch), Delinearize(k, depth), Index{column}}));
              },
          .place =
              [=](const Dim& matrix, const Dim& row, const Dim& column) {
                return Join({Delinearize(matrix, batch), Delinearize(row, rows), Index{column}});
              }};
}

// [pixels, taps and channels] times [taps and channels, filters], for each group.
Matmuls OfConvolution(ConvOp conv) {
  const Value image = conv.getInput();
  const Value filter = conv.getFilter();
  const Window window = conv.window();
  const Dims pixels = WithoutLast(conv);
  const Dims depth = WithoutLast(filter);
  const auto groups = static_cast<int64_t>(conv.getGroups());
  const Dim filters = FloorDiv(ShapeOf(conv).back(), groups);
  return {.count = groups,
          .shape = {.rows = Product(pixels),
                    .depth = Product(depth),
                    .columns = filters,
                    .depth_last = true,
                    .depth_run = depth.back()},
          .lhs =
              [=](Elements& elements, const Dim& group, const Dim& row, const Dim& k) {
                const Index tap = Delinearize(k, depth);
                return ReadTap(elements, image, window, Delinearize(row, pixels), tap,
                               group * depth.back() + tap.back(), Zero(ElementOf(image)));
              },
          .rhs =
              [=](Elements& elements, const Dim& group, const Dim& k, const Dim& column) {
                return elements.Compute(
                    filter, Join({Delinearize(k, depth), Index{group * filters + column}}));
              },
          .place =
              [=](const Dim& group, const Dim& row, const Dim& column) {
                return Join({Delinearize(row, pixels), Index{group * filters + column}});
              }};
}

// The gradient of the window whose tap `tap` reads `pixel`, or zero if there is no such window.
Val ReadWindowOver(Elements& elements, Value gradient, const Window& window, Dims pixel, Dims tap,
                   const Dim& filter) {
  Index index = {pixel[0]};
  std::vector<Dim> guards;
  for (const auto [i, axis] : llvm::enumerate(window)) {
    const Dim start = pixel[i + 1] + axis.low - tap[i] * axis.dilation;
    index.push_back(FloorDiv(start, axis.stride));
    guards.insert(guards.end(),
                  {start, -Mod(start, axis.stride), ShapeOf(gradient)[i + 1] - 1 - index.back()});
  }
  index.push_back(filter);
  return elements.ComputeIf(guards, gradient, index, Zero(ElementOf(gradient)));
}

// [pixels, taps and filters] times [taps and filters, channels].
Matmuls OfImageGradient(ConvGradientOp op) {
  const Value gradient = op.getGradient();
  const Value filter = op.getOther();
  const Window window = op.window();
  const Dims pixels = WithoutLast(op);
  const auto groups = static_cast<int64_t>(op.getGroups());
  const Dim filters = FloorDiv(ShapeOf(gradient).back(), groups);
  const Dim channels = ShapeOf(filter).end()[-2];
  const Shape depth = Join({SizesOf(window), Shape{filters}});
  return {.count = groups,
          .shape = {.rows = Product(pixels),
                    .depth = Product(depth),
                    .columns = channels,
                    .depth_run = filters},
          .lhs =
              [=](Elements& elements, const Dim& group, const Dim& row, const Dim& k) {
                const Index tap = Delinearize(k, depth);
                return ReadWindowOver(elements, gradient, window, Delinearize(row, pixels), tap,
                                      group * filters + tap.back());
              },
          .rhs =
              [=](Elements& elements, const Dim& group, const Dim& k, const Dim& channel) {
                const Index tap = Delinearize(k, depth);
                return elements.Compute(filter,
                                        Join({Dims(tap).first(window.size()),
                                              Index{channel, group * filters + tap.back()}}));
              },
          .place =
              [=](const Dim& group, const Dim& row, const Dim& channel) {
                return Join({Delinearize(row, pixels), Index{group * channels + channel}});
              }};
}

// [filters, windows] times [windows, taps and channels].
Matmuls OfFilterGradient(ConvGradientOp op) {
  const Value gradient = op.getGradient();
  const Value image = op.getOther();
  const Window window = op.window();
  const Dims windows = WithoutLast(gradient);
  const Dims columns = Dims(ShapeOf(op)).subspan(1);
  const auto groups = static_cast<int64_t>(op.getGroups());
  const Dim filters = FloorDiv(ShapeOf(gradient).back(), groups);
  return {.count = groups,
          .shape = {.rows = filters,
                    .depth = Product(windows),
                    .columns = Product(columns),
                    .depth_run = 1,
                    .lhs_is_scattered = true},
          .lhs =
              [=](Elements& elements, const Dim& group, const Dim& row, const Dim& k) {
                return elements.Compute(
                    gradient, Join({Delinearize(k, windows), Index{group * filters + row}}));
              },
          .rhs =
              [=](Elements& elements, const Dim& group, const Dim& k, const Dim& column) {
                const Index tap = Delinearize(column, columns);
                return ReadTap(elements, image, window, Delinearize(k, windows), tap,
                               group * columns.back() + tap.back(), Zero(ElementOf(image)));
              },
          .place =
              [=](const Dim& group, const Dim& row, const Dim& column) {
                return Join({Index{group * filters + row}, Delinearize(column, columns)});
              }};
}

}  // namespace

Matmuls Matmuls::Of(mlir::Operation* op) {
  auto gradient = mlir::dyn_cast<ConvGradientOp>(op);
  auto conv = mlir::dyn_cast<ConvOp>(op);
  Matmuls matmuls = conv                     ? OfConvolution(conv)
                    : !gradient              ? OfDot(mlir::cast<DotOp>(op))
                    : gradient.getOfFilter() ? OfFilterGradient(gradient)
                                             : OfImageGradient(gradient);
  // Narrow integers are widened on their way to shared memory.
  const ElementType type = matmuls.shape.type = ElementOf(op->getResult(0));
  const auto moves = [&](Value side) { return ElementOf(side) == type && MovesOnly(side); };
  matmuls.shape.lhs_moves = moves(op->getOperand(0));
  matmuls.shape.rhs_moves = moves(op->getOperand(1));
  return matmuls;
}

}  // namespace ingot::cuda
