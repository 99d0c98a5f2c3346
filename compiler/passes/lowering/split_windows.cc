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

int64_t TapsOf(const Window& window) {
  int64_t taps = 1;
  for (const WindowAxis& axis : window) taps *= axis.size;
  return taps;
}

// For each element of the result. The last axis goes first.
int64_t CostByAxes(const Window& window) {
  int64_t cost = -kPassCost;
  int64_t elements = 1;
  for (const WindowAxis& axis : window) {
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

Value Split(PoolOp pool, GraphBuilder& graph) {
  const Window window = pool.window();
  const Dim& channels = ShapeOf(pool).back();
  const bool is_thin = IsKnownAtMost(channels, kMostThinChannels);
  // Half types would be rounded between the terms.
  const bool rounds = pool.getFn() == Fn::kAdd && IsHalf(ElementOf(pool));
  if (rounds || (!is_thin && TapsOf(window) <= CostByAxes(window))) return {};
  Value image = pool.getInput();
  for (int64_t axis = std::ssize(window) - 1; axis >= 0; --axis) {
    Window one(window.size());
    one[axis] = window[axis];
    image = is_thin && one[axis].size <= kMostUnrolledTaps
                ? CombineShifted(pool.getFn(), image, one, axis, graph)
                : graph.Pool(pool.getFn(), image, one);
  }
  return ShapeOf(image) == ShapeOf(pool) ? image : Value();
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
