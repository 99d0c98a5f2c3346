#include "compiler/passes/sharding/division.h"

namespace ingot::sharding {

Division::Division(mlir::Operation* op) {
  auto shardable = mlir::dyn_cast<ShardableOp>(op);
  rule_ = shardable ? shardable.Sharding() : ShardingRule(op);
  for (const mlir::Value operand : op->getOperands()) operands_.emplace_back(ShapeOf(operand));
  if (op->getNumResults() == 1) result_ = ShapeOf(op->getResult(0));
}

Division::Division(mlir::BlockArgument argument, mlir::Value next)
    : operands_{ShapeOf(next ? next : argument)}, result_(ShapeOf(argument)), is_argument_(true) {
  for (const auto [size, next_size] : llvm::zip(result_, operands_[0])) {
    rule_.result.push_back({rule_.Add({size == next_size ? size : 1})});
  }
  rule_.operands = {rule_.result};
}

bool Division::Reduces() const {
  return llvm::any_of(rule_.factors, [](const auto& factor) { return factor.role != Role::kKept; });
}

SubAxisSet Division::SubAxesWith(Role role) const {
  SubAxisSet sub_axes = 0;
  for (const Split& split : factors.splits()) {
    if (rule_.factors[split.axis].role == role) sub_axes |= 1U << split.sub_axis;
  }
  return sub_axes;
}

std::optional<Split> Division::OnTensor(int64_t tensor, const Split& of_factor) const {
  const Dims shape = tensor == kResult ? result_ : operands_[tensor];
  for (const auto [axis, tie] : llvm::enumerate(TiesOf(tensor))) {
    if (tie.factor != of_factor.axis) continue;
    const std::optional<Dim> stride = Quotient(of_factor.stride, tie.stride);
    if (!stride || !Quotient(shape[axis], *stride * of_factor.extent)) continue;
    Split split = of_factor;
    split.axis = static_cast<int64_t>(axis);
    split.stride = *stride;
    return split;
  }
  return std::nullopt;
}

Layout Division::LayoutOf(int64_t tensor) const {
  Layout layout;
  for (const Split& of_factor : factors.splits()) {
    if (const std::optional<Split> split = OnTensor(tensor, of_factor)) layout.Add(*split);
  }
  return layout;
}

std::optional<Split> Division::SplitOf(int64_t tensor, SubAxisId sub_axis) const {
  const Split* of_factor = factors.By(sub_axis);
  return of_factor != nullptr ? OnTensor(tensor, *of_factor) : std::nullopt;
}

std::optional<Split> Division::Offer(int64_t tensor, const Split& split) const {
  const ShardingRule::Tie& tie = TiesOf(tensor)[split.axis];
  Split of_factor = split;
  of_factor.axis = tie.factor;
  of_factor.stride = split.stride * tie.stride;
  return tie.factor >= 0 && Admits(of_factor) ? std::optional(of_factor) : std::nullopt;
}

bool Division::Admits(const Split& of_factor) const {
  using Shards = ShardingRule::Factor::Shards;
  const ShardingRule::Factor& factor = rule_.factors[of_factor.axis];
  if (!Quotient(factor.size, of_factor.top()) || !factors.CanAdd(of_factor)) return false;
  if (is_argument_ && !SuitsRuntime(of_factor, result_)) return false;
  if (!of_factor.is_even() && factor.shards != Shards::kAny) {
    int64_t parts = of_factor.radix;
    for (const Split& earlier : factors.At(of_factor)) parts *= earlier.radix;
    if (factor.shards == Shards::kEqual || of_factor.extent.range().min < parts) return false;
  }
  return llvm::all_of(llvm::seq(kResult, std::ssize(operands_)), [&](int64_t tensor) {
    const auto is_tied = [&](const auto& tie) { return tie.factor == of_factor.axis; };
    return llvm::none_of(TiesOf(tensor), is_tied) || OnTensor(tensor, of_factor);
  });
}

void Division::Follow(int64_t tensor, const Layout& layout) {
  for (const Split& split : layout.splits()) {
    if (const std::optional<Split> of_factor = Offer(tensor, split)) factors.Add(*of_factor);
  }
}

bool SuitsRuntime(const Split& split, Dims shape) {
  return split.stride.is_constant() &&
         (split.extent.is_constant() || split.top() == shape[split.axis]);
}

}  // namespace ingot::sharding
