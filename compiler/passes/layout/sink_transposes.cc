// Moves transposes down the graph until they cancel. passes.td has an example.

#include <numeric>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "llvm/ADT/TypeSwitch.h"

namespace ingot {
namespace {

using mlir::Value;

// Rebuilds one operation, whose operand is `input` transposed by `permutation`, on `input` itself.
class Sinker {
 public:
  Sinker(GraphBuilder& graph, TransposeOp transpose)
      : graph_(graph), permutation_(transpose.getPermutation()), inverse_(Invert(permutation_)) {}

  Value operator()(MapOp op) { return After(op.Reapply(graph_, Before(op.getInputs()))); }

  Value operator()(MarkOp op) { return After(graph_.Remark(op, Before(op.getInput()), inverse_)); }

  Value operator()(ConcatOp op) {
    return After(graph_.Concat(Before(op.getInputs()), permutation_[op.getAxis()]));
  }

  Value operator()(PadOp op) {
    return After(graph_.Pad(Before(op.getInput()), op.getFill(), Permute(op.getLow(), inverse_),
                            Permute(op.getHigh(), inverse_)));
  }

  Value operator()(SliceOp op) {
    return After(graph_.Slice(Before(op.getInput()), Permute(op.getStarts(), inverse_),
                              Permute(ShapeOf(op), inverse_),
                              Permute(op.getSteps().vec(), inverse_)));
  }

  Value operator()(GatherOp op) {
    if (op.getIndices().size() != 1 || RankOf(op.getIndices()[0]) != 1) return {};
    return After(
        graph_.Gather(Before(op.getInput()), {op.getIndices()[0]}, permutation_[op.getAxis()]));
  }

  // An exporter moves the axis of `cache[:, :, positions] = new` to the front, and back afterwards.
  Value operator()(ScatterOp op) {
    if (op.getIndices().size() != 1) return {};
    const Value indices = op.getIndices()[0];
    Sizes sources = permutation_;  // Of the updates' axes. The indices' own stay in order.
    const int64_t axis = permutation_[op.getAxis()];
    const auto place = sources.erase(sources.begin() + op.getAxis());
    sources.insert(place, RankOf(indices), axis);
    const Value updates = graph_.Transpose(op.getUpdates(), SortedOrder(sources));
    return After(graph_.Scatter(op.getFn(), Before(op.getInput()), {indices}, updates, axis));
  }

  Value operator()(ReduceOp op) {
    Sizes reduced;
    Sizes kept;
    for (const auto [axis, source] : llvm::enumerate(permutation_)) {
      (llvm::is_contained(op.getAxes(), axis) ? reduced : kept).push_back(source);
    }
    llvm::sort(reduced);
    const Value result = graph_.Reduce(op.getFn(), Before(op.getInput()), reduced, op.getMean());
    return graph_.Transpose(result, Invert(SortedOrder(kept)));
  }

  // Works if the axes that the reshape merges are neighbours, in order, before the transpose too.
  Value operator()(ReshapeOp op) {
    const Shape& from = ShapeOf(op.getInput());
    Sizes places;  // Of each of the result's axes: where its elements lie before the transpose.
    for (const AxisGroup& group : GroupAxes(from, ShapeOf(op))) {
      for (size_t axis = group.from_begin + 1; axis < group.from_end; ++axis) {
        if (permutation_[axis] != permutation_[axis - 1] + 1) return {};
      }
      const bool is_new_unit = group.from_begin == group.from_end;
      places.resize(group.to_end, is_new_unit ? -1 : permutation_[group.from_begin]);
    }
    const Sizes order = SortedOrder(places);
    return graph_.Transpose(graph_.Reshape(Before(op.getInput()), Permute(ShapeOf(op), order)),
                            Invert(order));
  }

 private:
  static Sizes SortedOrder(const Sizes& keys) {
    Sizes order(keys.size());
    std::iota(order.begin(), order.end(), 0);
    llvm::stable_sort(order, [&](int64_t a, int64_t b) { return keys[a] < keys[b]; });
    return order;
  }

  Value Before(Value operand) { return graph_.Transpose(operand, inverse_); }
  llvm::SmallVector<Value> Before(mlir::ValueRange operands) {
    return llvm::map_to_vector(operands, [&](Value operand) { return Before(operand); });
  }
  Value After(Value result) { return graph_.Transpose(result, permutation_); }

  GraphBuilder& graph_;
  Sizes permutation_;
  Sizes inverse_;
};

// The transpose to sink through `op`: one that the other operands can follow at no cost.
TransposeOp FindTranspose(mlir::Operation* op, Constants& constants) {
  const mlir::ValueRange operands =
      op->getOperands().take_front(mlir::isa<MapOp, ConcatOp>(op) ? op->getNumOperands() : 1);
  TransposeOp found;
  for (const Value operand : operands) {
    if (constants.Contains(operand) || operand.getDefiningOp<BroadcastOp>()) continue;
    auto transpose = operand.getDefiningOp<TransposeOp>();
    if (!transpose || (found && found.getPermutation() != transpose.getPermutation())) return {};
    // A scan can store its result in this order itself.
    if (transpose.getInput().getDefiningOp<ScanOp>()) return {};
    found = transpose;
  }
  return found;
}

}  // namespace

#define GEN_PASS_DEF_SINKTRANSPOSES
#include "compiler/passes/passes.h.inc"

struct SinkTransposesPass : impl::SinkTransposesBase<SinkTransposesPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    Constants constants;
    RewriteInOrder(function, [&](mlir::Operation* op, GraphBuilder& graph) -> Value {
      const TransposeOp transpose = FindTranspose(op, constants);
      if (!transpose) return {};
      return llvm::TypeSwitch<mlir::Operation*, Value>(op)
          .Case<MapOp, MarkOp, ConcatOp, PadOp, SliceOp, GatherOp, ScatterOp, ReduceOp, ReshapeOp>(
              Sinker(graph, transpose))
          .Default(Value());
    });
    MergeEqual(function);
  }
};

}  // namespace ingot
