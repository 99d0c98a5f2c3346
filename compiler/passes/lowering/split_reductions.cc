// Makes two kernels of a long reduction with few results. passes.td has an example.

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "ops/reads.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;

// With fewer, the second launch would cost more than it saves.
constexpr int64_t kLeastParts = 8;
// The rows in a part, and the terms in a part that is one run.
constexpr int64_t kRowsPerPart = 32;
constexpr int64_t kTermsPerRun = 8192;
// Each row of a page or more is a stream of its own, and a processor prefetches only a few.
constexpr int64_t kWideRow = 1024;
constexpr int64_t kWideRowsPerPart = 8;
// The elements in a part of a dynamic axis, and the results in a task where the last axis is kept.
constexpr int64_t kDynamicPart = 1 << 16;
constexpr int64_t kColumnsPerTask = 32;
// With this many terms along static axes, those are split instead.
constexpr int64_t kLongStaticPart = 1024;

bool KeepsLastAxis(ReduceOp op) { return op.getAxes().back() != RankOf(op.getInput()) - 1; }

// The largest divisor of `size` from `least` to `most`, or 1.
int64_t Divisor(const Dim& size, int64_t least, int64_t most) {
  if (!size.is_constant()) return 1;
  for (int64_t divisor = std::min(most, size.constant()); divisor >= least; --divisor) {
    if (size.constant() % divisor == 0) return divisor;
  }
  return 1;
}

// Splits the reduced axis number `which` into `parts` of `size`. The first step keeps those apart,
// and with `keeps_outer` the reduced axes before it too.
Value Split(ReduceOp op, size_t which, const Dim& parts, const Dim& size, bool keeps_outer,
            GraphBuilder& graph) {
  Sizes first = op.getAxes();
  const int64_t axis = first[which];
  Shape shape = ShapeOf(op.getInput());
  shape[axis] = size;
  shape.insert(shape.begin() + axis, parts);
  for (int64_t& later : llvm::drop_begin(first, which)) ++later;
  Sizes second = {axis - static_cast<int64_t>(which)};
  if (keeps_outer) {
    second = op.getAxes().take_front(which + 1);
    first.erase(first.begin(), first.begin() + static_cast<int64_t>(which));
  }

  // The totals of the parts must not be rounded to a half type.
  const Value terms = graph.Widen(graph.Reshape(op.getInput(), shape));
  const Value partial = graph.Reduce(op.getFn(), terms, first, op.getMean());
  return graph.Cast(graph.Reduce(op.getFn(), partial, second, op.getMean()), ElementOf(op));
}

// The longest of the reduced axes, if its size is dynamic and the static ones are too short to
// split.
std::optional<size_t> LongDynamicAxis(ReduceOp op) {
  const Shape reduced = Permute(ShapeOf(op.getInput()), op.getAxes());
  int64_t fixed = 1;
  for (const Dim& size : reduced) fixed *= size.is_constant() ? size.constant() : 1;
  if (fixed >= kLongStaticPart) return std::nullopt;
  const auto longest = std::ranges::max_element(reduced, {}, Ample);
  return longest->is_constant() ? std::nullopt : std::optional<size_t>(longest - reduced.begin());
}

// For a dynamic size, which the parts need not divide: the last is filled with the identity.
Value SplitUnevenly(ReduceOp op, size_t which, const Dim& parts, const Dim& size,
                    GraphBuilder& graph) {
  const Value terms = graph.Widen(op.getInput());
  const int64_t axis = op.getAxes()[which];
  Shape filled(RankOf(terms));
  filled[axis] = parts * size - ShapeOf(terms)[axis];
  const Value identity = graph.Constant(IdentityOf(op.getFn(), ElementOf(terms)));
  const Value padded = graph.Pad(terms, identity, Shape(filled.size()), filled);
  auto whole = graph.create<ReduceOp>(WithShape(terms, ShapeOf(op)), op.getFn(), padded,
                                      op.getAxes(), false);
  const Term total(graph, Split(whole, which, parts, size, /*keeps_outer=*/false, graph));
  const Dim count = Product(Permute(ShapeOf(terms), op.getAxes()));
  return (op.getMean() ? total / count : total).As(ElementOf(op));
}

// A part is the innermost of the reduced positions.
Value SplitAmongThreads(ReduceOp op, GraphBuilder& graph) {
  if (!KeepsLastAxis(op) && Typical(Product(ShapeOf(op))) >= kLeastParts) return {};
  const Shape& shape = ShapeOf(op.getInput());
  const Shape reduced = Permute(shape, op.getAxes());
  const int64_t rows = Ample(shape.back()) >= kWideRow ? kWideRowsPerPart : kRowsPerPart;
  const int64_t wanted = KeepsLastAxis(op) ? rows : kTermsPerRun;
  if (const std::optional<size_t> which = LongDynamicAxis(op)) {
    const Dim& size = reduced[*which];
    const int64_t per_step = Typical(Product(shape)) / Typical(size);
    const int64_t steps =
        std::max<int64_t>(kDynamicPart / std::max<int64_t>(per_step, 1), kRowsPerPart);
    if (Ample(size) < kLeastParts * steps ||
        Typical(Product(ShapeOf(op))) >= kLeastParts * kColumnsPerTask)
      return {};
    return SplitUnevenly(op, *which, CeilDiv(size, steps), Min(size, steps), graph);
  }
  if (Typical(Product(reduced)) < kLeastParts * wanted) return {};
  size_t which = reduced.size() - 1;
  while (Typical(Product(Dims(reduced).subspan(which))) < wanted) --which;
  const int64_t inner = Typical(Product(Dims(reduced).subspan(which + 1)));
  const int64_t taken =
      Divisor(reduced[which], CeilDiv(wanted, 2 * inner).constant(), 2 * wanted / inner);
  if (taken * inner > 1) {
    return Split(op, which, FloorDiv(reduced[which], taken), taken, /*keeps_outer=*/true, graph);
  }
  return which > 0 ? Split(op, which, 1, reduced[which], /*keeps_outer=*/true, graph) : Value();
}

}  // namespace

#define GEN_PASS_DEF_SPLITREDUCTIONS
#include "compiler/passes/passes.h.inc"

struct SplitReductionsPass : impl::SplitReductionsBase<SplitReductionsPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    RewriteInOrder(function, [](mlir::Operation* op, GraphBuilder& graph) {
      auto reduce = mlir::dyn_cast<ReduceOp>(op);
      return reduce ? SplitAmongThreads(reduce, graph) : Value();
    });
  }
};

}  // namespace ingot
