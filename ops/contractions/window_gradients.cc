// The gradients of pooling and convolution, as the same contractions and reductions that compute
// everything else. Shapes read [n, o..., t..., c]: batch, windows, taps and channels.

#include <limits>

#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;

Shape TapsOf(const Window& window) {
  Shape taps;
  for (const WindowAxis& axis : window) taps.emplace_back(axis.size);
  return taps;
}

// The shape of `pixels`, which is [n, o..., c], with `middle` before its channels.
Shape Around(Value pixels, Dims middle) {
  const Dims shape = ShapeOf(pixels);
  return Join({shape.first(shape.size() - 1), middle, shape.last(1)});
}

// [n, o..., c] as [n, o..., t..., c].
Term ForEachTap(Value pixels, const Window& window, GraphBuilder& graph) {
  const Value spaced = graph.Reshape(pixels, Around(pixels, Shape(window.size(), 1)));
  return {graph, graph.Broadcast(spaced, Around(pixels, TapsOf(window)))};
}

Sizes TapAxes(const Window& window) {
  return AxisRange(std::ssize(window) + 1, 2 * std::ssize(window) + 1);
}

// Adds each element of [n, o..., t..., c] to the pixel of `image` that its tap reads.
Value AddBack(Value terms, const Window& window, Value image, GraphBuilder& graph) {
  return graph.Reduce(Fn::kAdd, graph.Overlaps(terms, window, ShapeOf(image)), TapAxes(window));
}

// [..., groups * c] as [groups, ..., c].
Value GroupsFirst(Value tensor, int64_t groups, GraphBuilder& graph) {
  Shape shape = ShapeOf(tensor);
  shape.back() = FloorDiv(shape.back(), groups);
  shape.insert(shape.end() - 1, groups);
  return graph.MoveAxis(graph.Reshape(tensor, shape), RankOf(tensor) - 1, 0);
}

// Its inverse.
Value GroupsLast(Value tensor, GraphBuilder& graph) {
  Shape shape = Join({Dims(ShapeOf(tensor)).subspan(1)});
  shape.back() = shape.back() * ShapeOf(tensor).front();
  return graph.Reshape(graph.MoveAxis(tensor, 0, RankOf(tensor) - 2), shape);
}

// With strides of 1, the image's gradient is a convolution by the filter mirrored.
Value ConvolveBack(ConvOp conv, Value gradient, GraphBuilder& graph) {
  const auto groups = static_cast<int64_t>(conv.getGroups());
  Window window = conv.window();
  Value filter = conv.getFilter();
  for (auto [i, axis] : llvm::zip(llvm::seq(std::ssize(window)), window)) {
    filter = graph.Reverse(filter, i);
    axis.low = axis.Extent() - 1 - axis.low;
    axis.high = axis.Extent() - 1 - axis.high;
  }
  const int64_t last = RankOf(filter);
  filter = GroupsLast(graph.MoveAxis(GroupsFirst(filter, groups, graph), last, last - 1), graph);
  // Dynamic sizes come back equal, but spelled otherwise.
  const Shape& image = ShapeOf(conv.getInput());
  return graph.Slice(graph.Conv(gradient, filter, window, groups), Index(image.size()), image,
                     Sizes(image.size(), 1));
}

// With others, most taps of that convolution would meet zeros. Each window's share is computed
// instead, and added back.
Value SpreadBack(ConvOp conv, Value gradient, GraphBuilder& graph) {
  const Window window = conv.window();
  const Shape taps = TapsOf(window);
  Value shares;
  if (conv.IsDepthwise()) {
    const Shape per_channel = Join({taps, Dims(ShapeOf(gradient)).last(1)});
    shares = ForEachTap(gradient, window, graph) * graph.Reshape(conv.getFilter(), per_channel);
  } else {
    const auto groups = static_cast<int64_t>(conv.getGroups());
    const Dim depth = FloorDiv(ShapeOf(conv.getInput()).back(), groups);
    const Value filter =
        graph.Reshape(conv.getFilter(), {Product(taps) * depth, ShapeOf(conv).back()});
    shares = graph.Dot(GroupsFirst(gradient, groups, graph),
                       graph.MoveAxis(GroupsFirst(filter, groups, graph), 2, 1));
    const Dims pixels = Dims(ShapeOf(shares)).first(RankOf(shares) - 1);
    shares = GroupsLast(graph.Reshape(shares, Join({pixels, taps, Shape{depth}})), graph);
  }
  return AddBack(shares, window, conv.getInput(), graph);
}

Value FilterGradient(ConvOp conv, Value gradient, GraphBuilder& graph) {
  Window window = conv.window();
  const Value padded = graph.TakePadding(conv.getInput(), window, 0);
  const int64_t axes = std::ssize(window);
  const Shape& filter = ShapeOf(conv.getFilter());
  if (conv.IsDepthwise()) {
    const Term terms = ForEachTap(gradient, window, graph) * graph.Windows(padded, window);
    return graph.Reshape(graph.Reduce(Fn::kAdd, terms, AxisRange(0, axes + 1)), filter);
  }
  // The sum runs along the image's lines, so each channel becomes an image of its own. The taps,
  // which read nearly the same lines, are then neighbouring rows of the matmul.
  const auto groups = static_cast<int64_t>(conv.getGroups());
  const Dims image = ShapeOf(padded);
  const Dims pixels = Dims(ShapeOf(gradient)).first(axes + 1);
  const Shape planes =
      Join({Shape{image.back() * image.front()}, image.subspan(1, axes), Shape{1}});
  Value windows = graph.Windows(graph.Reshape(graph.MoveAxis(padded, axes + 1, 0), planes), window);
  windows = graph.Reshape(windows, Join({Shape{groups, filter[axes]}, pixels, TapsOf(window)}));
  for (int64_t i = 0; i < axes; ++i) windows = graph.MoveAxis(windows, RankOf(windows) - 1, 2);
  const Value sums = graph.Dot(windows, GroupsFirst(gradient, groups, graph), axes + 1);
  return GroupsLast(graph.MoveAxis(sums, 1, axes + 1), graph);
}

}  // namespace

bool PoolOp::HasGradient() { return getFn() != Fn::kMul; }

// The first tap that holds a window's extreme takes all of its gradient.
Value PoolOp::Gradient(GraphBuilder& graph, unsigned, Value gradient) {
  const Window geometry = window();
  Term shares = ForEachTap(gradient, geometry, graph);
  if (getFn() != Fn::kAdd) {
    const Shape taps = Join({TapsOf(geometry), Shape{1}});
    const auto numbers = [&](GraphBuilder& builder) {
      return Term(builder, builder.Reshape(builder.Iota(Product(taps)), taps))
          .As(ElementType::kI32);
    };
    // The forward pass finds it, and need not keep the image. Padding equals nothing.
    GraphBuilder forward(*this);
    forward.setInsertionPointAfter(*this);
    const Value windows =
        forward.Windows(getInput(), geometry, std::numeric_limits<double>::quiet_NaN());
    const Term is_extreme = Equal(ForEachTap(getResult(), geometry, forward), windows);
    const Value first = forward.Reduce(
        Fn::kMin, Select(is_extreme, numbers(forward), Product(taps)), TapAxes(geometry));
    shares = Select(Equal(ForEachTap(first, geometry, graph), numbers(graph)), shares, 0.0);
  }
  return AddBack(shares, geometry, getInput(), graph);
}

Value ConvOp::Gradient(GraphBuilder& graph, unsigned operand, Value gradient) {
  if (operand == 1) return FilterGradient(*this, gradient, graph);
  const auto can_mirror = [](const WindowAxis& axis) {
    return axis.stride == 1 && std::max(axis.low, axis.high) < axis.Extent();
  };
  return llvm::all_of(window(), can_mirror) ? ConvolveBack(*this, gradient, graph)
                                            : SpreadBack(*this, gradient, graph);
}

}  // namespace ingot
