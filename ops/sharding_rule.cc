#include "ops/sharding_rule.h"

#include <numeric>
#include <utility>

#include "ops/ops.h"

namespace ingot {

ShardingRule::ShardingRule(mlir::Operation* op) {
  for (const mlir::Value operand : op->getOperands()) operands.emplace_back(RankOf(operand));
  if (op->getNumResults() == 1) result.resize(RankOf(op->getResult(0)));
}

ShardingRule ShardingRule::AlongAxes(mlir::Operation* op, Dims sizes) {
  ShardingRule rule(op);
  for (const Dim& size : sizes) {
    const int64_t axis = rule.Add({size});
    rule.result[axis].factor = axis;
    for (std::vector<Tie>& operand : rule.operands) {
      if (operand.size() == rule.result.size()) operand[axis].factor = axis;
    }
  }
  return rule;
}

ShardingRule ShardingRule::OfRows(mlir::Operation* op) {
  const Dims shape = ShapeOf(op->getResult(0));
  return AlongAxes(op, shape.first(shape.size() - 1));
}

int64_t ShardingRule::Add(Factor factor, std::initializer_list<Axis> axes) {
  for (const Axis axis : axes) TieOf(axis).factor = std::ssize(factors);
  factors.push_back(std::move(factor));
  return std::ssize(factors) - 1;
}

Dim CommonPiece(Dims lengths) {
  const auto present = llvm::filter_to_vector(lengths, [](const Dim& n) { return n != 0; });
  if (present.empty()) return 1;
  if (llvm::all_equal(present)) return present.front();
  int64_t piece = 0;
  for (const Dim& length : present) {
    piece = std::gcd(piece, length.is_constant() ? length.constant() : 1);
  }
  return piece;
}

Shape Part::Scale(Dims lengths, const ShardingRule& whole) {
  Shape scaled(lengths.begin(), lengths.end());
  for (int64_t axis = 0; axis < std::ssize(scaled); ++axis) {
    if (IsSplit(axis))
      scaled[axis] = FloorDiv(scaled[axis], whole.factors[axis].size) * SizeOf(axis);
  }
  return scaled;
}

}  // namespace ingot
