// The factors are the table's axes, and after them the axes of the indices.

#include "ops/data_movement/lookup_sharding.h"

#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;

std::optional<int64_t> CountingAxis(Value index, const Dim& count) {
  if (auto broadcast = index.getDefiningOp<BroadcastOp>()) index = broadcast.getInput();
  auto reshape = index.getDefiningOp<ReshapeOp>();
  const Value counter = reshape ? reshape.getInput() : index;
  const auto axis = llvm::find(ShapeOf(index), count);
  if (!counter.getDefiningOp<IotaOp>() || ShapeOf(counter) != Shape{count} ||
      axis == ShapeOf(index).end()) {
    return std::nullopt;
  }
  return axis - ShapeOf(index).begin();
}

// Gives `input` axes of size 1, so that its own start at `axis` of `rank`.
Value At(Value input, int64_t axis, int64_t rank, GraphBuilder& graph) {
  return graph.Reshape(
      input, Join({Shape(axis, 1), ShapeOf(input), Shape(rank - axis - RankOf(input), 1)}));
}

}  // namespace

LookupSharding::LookupSharding(mlir::Operation* op, mlir::OperandRange indices, size_t axis)
    : op_(op), indices_(indices), axis_(static_cast<int64_t>(axis)) {
  for (const auto [k, index] : llvm::enumerate(indices)) {
    const std::optional<int64_t> pair = CountingAxis(index, ShapeOf(op->getOperand(0))[axis + k]);
    pairs_.push_back(llvm::is_contained(pairs_, pair) ? std::nullopt : pair);
  }
}

ShardingRule LookupSharding::Rule(int64_t picked, std::optional<Role> of_lookups,
                                  std::optional<Role> of_indexed) const {
  using Factor = ShardingRule::Factor;
  const Shape& table = ShapeOf(op_->getOperand(0));
  const Shape& lookups = ShapeOf(indices_.front());
  const int64_t count = std::ssize(pairs_);
  ShardingRule rule(op_);
  for (int64_t axis = 0; axis < std::ssize(table); ++axis) {
    if (axis < axis_ || axis >= axis_ + count) {
      const int64_t shift = axis < axis_ ? 0 : std::ssize(lookups) - count;
      rule.Add({table[axis]}, {{0, axis}, {picked, axis + shift}});
    } else if (pairs_[axis - axis_]) {
      rule.Add({table[axis]}, {{0, axis}});
    } else {
      rule.Add(of_indexed ? Factor{table[axis], *of_indexed, Factor::Shards::kNotEmpty} : Factor{1},
               {{0, axis}});
    }
  }
  for (int64_t axis = 0; axis < std::ssize(lookups); ++axis) {
    const auto pair = llvm::find(pairs_, axis);
    const int64_t factor =
        pair != pairs_.end()
            ? axis_ + (pair - pairs_.begin())
            : rule.Add(of_lookups ? Factor{lookups[axis], *of_lookups} : Factor{1});
    rule.TieOf({picked, axis_ + axis}).factor = factor;
    for (int64_t k = 0; k < count; ++k) {
      rule.TieOf({indices_.getBeginOperandIndex() + k, axis}).factor = factor;
    }
  }
  return rule;
}

LookupSharding::Local LookupSharding::Localize(GraphBuilder& graph, Part& part) const {
  Local local{.axis = axis_};
  for (int64_t k = 0; k < std::ssize(pairs_); ++k) {
    Value& index = local.indices.emplace_back(part.operands[indices_.getBeginOperandIndex() + k]);
    const int64_t factor = axis_ + k;
    if (!part.IsSplit(factor)) continue;
    if (pairs_[k]) {
      const Value counter = At(graph.Iota(part.SizeOf(factor)), *pairs_[k], RankOf(index), graph);
      index = graph.Broadcast(counter, ShapeOf(index));
      continue;
    }
    // This look-up also checks the index against the whole table.
    const Term place(graph, graph.Gather(part.Places(factor), {index}, 0));
    local.is_here = local.is_here ? Term(graph, local.is_here) & (place >= 0.0) : place >= 0.0;
    index = Max(place, 0.0);
  }
  return local;
}

Value LookupSharding::Local::Mask(Value picked, GraphBuilder& graph) const {
  if (!is_here) return picked;
  return Select(Term(graph, At(is_here, axis, RankOf(picked), graph)), Term(graph, picked), 0.0);
}

}  // namespace ingot
