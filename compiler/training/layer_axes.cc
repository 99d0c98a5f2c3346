#include "compiler/training/layer_axes.h"

#include <deque>
#include <map>

#include "llvm/ADT/DenseSet.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;
using Ties = std::vector<ShardingRule::Tie>;

// A value, and for some of its axes which axis of the input or the output each is.
struct Trace {
  Value value;
  std::map<int64_t, int64_t> axes;

  std::optional<int64_t> OfLast() const {
    const auto last = axes.find(RankOf(value) - 1);
    return last != axes.end() ? std::optional(last->second) : std::nullopt;
  }
};

// The same for another tensor of one operation, in which the axes have kept their sizes.
Trace Follow(const Trace& from, const Ties& from_ties, Value to, const Ties& to_ties) {
  Trace trace{to};
  for (const auto [axis, origin] : from.axes) {
    for (const auto [other, tie] : llvm::enumerate(to_ties)) {
      if (tie.factor >= 0 && tie.factor == from_ties[axis].factor &&
          tie.stride == from_ties[axis].stride && ShapeOf(to)[other] == ShapeOf(from.value)[axis]) {
        trace.axes[static_cast<int64_t>(other)] = origin;
      }
    }
  }
  return trace;
}

// Nearer values come first.
class Search {
 public:
  explicit Search(Value start) {
    Trace trace{start};
    for (int64_t axis = 1; axis < RankOf(start); ++axis) trace.axes[axis] = axis;
    Add(std::move(trace));
  }

  void Add(Trace trace) {
    if (!trace.axes.empty() && seen_.insert(trace.value).second) queue_.push_back(std::move(trace));
  }

  std::optional<Trace> Next() {
    if (queue_.empty()) return std::nullopt;
    Trace trace = std::move(queue_.front());
    queue_.pop_front();
    return trace;
  }

 private:
  std::deque<Trace> queue_;
  llvm::DenseSet<Value> seen_;
};

}  // namespace

std::optional<int64_t> ChannelAxis(Value input) {
  if (!IsFloat(ElementOf(input)) && ElementOf(input) != ElementType::kU8) return std::nullopt;
  Search search(input);
  while (const std::optional<Trace> trace = search.Next()) {
    for (mlir::OpOperand& use : trace->value.getUses()) {
      Operation* op = use.getOwner();
      if (mlir::isa<ConvOp, PoolOp>(op)) return trace->OfLast();
      auto shardable = mlir::dyn_cast<ShardableOp>(op);
      if (!shardable || mlir::isa<DotOp>(op)) continue;
      const ShardingRule rule = shardable.Sharding();
      search.Add(
          Follow(*trace, rule.operands[use.getOperandNumber()], op->getResult(0), rule.result));
    }
  }
  return std::nullopt;
}

std::optional<int64_t> FeatureAxis(Value output) {
  Search search(output);
  while (const std::optional<Trace> trace = search.Next()) {
    auto op = trace->value.getDefiningOp<ShardableOp>();
    if (!op) continue;
    if (mlir::isa<ConvOp, DotOp, SoftmaxOp>(op)) return trace->OfLast();
    const ShardingRule rule = op.Sharding();
    for (const auto [operand, ties] : llvm::zip(op->getOperands(), rule.operands)) {
      search.Add(Follow(*trace, rule.result, operand, ties));
    }
  }
  return std::nullopt;
}

}  // namespace ingot
