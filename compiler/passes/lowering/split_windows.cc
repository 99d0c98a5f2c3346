// Computes a large pool one axis at a time. passes.td has an example.

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace ingot {
namespace {

using mlir::Value;

// What it costs to store an image and read it again, in taps.
constexpr int64_t kPassCost = 8;
// A window kernel has a channel in each lane, so with this few it wastes most of them.
constexpr int64_t kMostThinChannels = 4;
constexpr int64_t kMostUnrolledTaps = 24;
constexpr int64_t kWidestPlanarStride = 2;

int64_t TapsOf(const Window& window) {
  int64_t taps = 1;
  for (const WindowAxis& axis : window) taps *= axis.size;
  return taps;
}

// For each element of the result.
int64_t CostByAxes(const Window& window) {
  int64_t cost = -kPassCost;
  int64_t elements = 1;
  for (const WindowAxis& axis : llvm::reverse(window)) {
    cost += elements * (axis.size + kPassCost);
    elements *= axis.stride;
  }
  return cost;
}

// One axis of a pool as element-wise work on shifted images, whose vectors run along the width.
Value CombineShifted(Fn fn, Value image, Window window, int64_t axis, GraphBuilder& graph) {
  const Value padded =
      graph.TakePadding(image, window, graph.Constant(IdentityOf(fn, ElementOf(image))));
  const WindowAxis& along = window[axis];
  const Dim count = along.OutputSize(ShapeOf(padded)[axis + 1]);
  Value result;
  for (int64_t tap = 0; tap < along.size; ++tap) {
    const Value shifted =
        graph.SliceAxis(padded, axis + 1, tap * along.dilation, count, along.stride);
    result = result ? graph.Map(fn, {result, shifted}) : shifted;
  }
  return result;
}

Value ByAxes(Fn fn, Value image, const Window& window, GraphBuilder& graph) {
  const bool is_thin = IsKnownAtMost(ShapeOf(image).back(), kMostThinChannels);
  for (int64_t axis = 0; axis < std::ssize(window); ++axis) {
    Window one(window.size());
    one[axis] = window[axis];
    image = is_thin && one[axis].size <= kMostUnrolledTaps
                ? CombineShifted(fn, image, one, axis, graph)
                : graph.Pool(fn, image, one);
  }
  return image;
}

// Whether all that becomes of the tensor, after any element-wise work, is transposed.
bool IsTransposedNext(mlir::Operation* op) {
  return llvm::all_of(op->getUsers(), [](mlir::Operation* user) {
    return mlir::isa<TransposeOp>(user) ||
           (mlir::isa<MapOp>(user) && user->hasOneUse() && IsTransposedNext(user));
  });
}

// Whether the image is channels-last only for this pool's sake. Each plane is then better taken for
// an image of one channel.
bool IsPlanar(PoolOp pool) {
  auto transpose = pool.getInput().getDefiningOp<TransposeOp>();
  Sizes order = AxisRange(0, RankOf(pool));
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return transpose && transpose->hasOneUse() &&
         transpose.getPermutation() == llvm::ArrayRef(order) && IsTransposedNext(pool) &&
         pool.window().back().stride <= kWidestPlanarStride;
}

Value Split(PoolOp pool, GraphBuilder& graph) {
  // Half types would be rounded between the terms.
  if (pool.getFn() == Fn::kAdd && IsHalf(ElementOf(pool))) return {};
  const Window window = pool.window();
  const Dims shape = ShapeOf(pool);
  Value result;
  if (IsPlanar(pool) &&
      llvm::all_of(window, [](auto& axis) { return axis.size <= kMostUnrolledTaps; })) {
    const Value planes = pool.getInput().getDefiningOp()->getOperand(0);
    const Shape thin =
        Join({Shape{shape[0] * shape.back()}, Dims(ShapeOf(planes)).subspan(2), Shape{1}});
    const Value pooled = ByAxes(pool.getFn(), graph.Reshape(planes, thin), window, graph);
    const Shape whole =
        Join({Shape{shape[0], shape.back()}, Dims(ShapeOf(pooled)).subspan(1, window.size())});
    result = graph.MoveAxis(graph.Reshape(pooled, whole), 1, RankOf(pool) - 1);
  } else if (IsKnownAtMost(shape.back(), kMostThinChannels) ||
             CostByAxes(window) < TapsOf(window)) {
    result = ByAxes(pool.getFn(), pool.getInput(), window, graph);
  }
  return result && ShapeOf(result) == ShapeOf(pool) ? result : Value();
}

}  // namespace

#define GEN_PASS_DEF_SPLITWINDOWS
#include "compiler/passes/passes.h.inc"

struct SplitWindowsPass : impl::SplitWindowsBase<SplitWindowsPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    RewriteInOrder(function, [](mlir::Operation* op, GraphBuilder& graph) {
      auto pool = mlir::dyn_cast<PoolOp>(op);
      return pool ? Split(pool, graph) : Value();
    });
  }
};

}  // namespace ingot
