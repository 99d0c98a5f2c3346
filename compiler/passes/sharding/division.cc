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

DigitSet Division::DigitsWith(Role role) const {
  DigitSet digits = 0;
  for (const Cut& cut : factors.cuts()) {
    if (rule_.factors[cut.axis].role == role) digits |= 1U << cut.digit;
  }
  return digits;
}

std::optional<Cut> Division::OnTensor(int64_t tensor, const Cut& of_factor) const {
  const Dims shape = tensor == kResult ? result_ : operands_[tensor];
  for (const auto [axis, tie] : llvm::enumerate(TiesOf(tensor))) {
    if (tie.factor != of_factor.axis) continue;
    const std::optional<Dim> stride = Quotient(of_factor.stride, tie.stride);
    if (!stride || !Quotient(shape[axis], *stride * of_factor.extent)) continue;
    Cut cut = of_factor;
    cut.axis = static_cast<int64_t>(axis);
    cut.stride = *stride;
    return cut;
  }
  return std::nullopt;
}

Layout Division::LayoutOf(int64_t tensor) const {
  Layout layout;
  for (const Cut& of_factor : factors.cuts()) {
    if (const std::optional<Cut> cut = OnTensor(tensor, of_factor)) layout.Add(*cut);
  }
  return layout;
}

std::optional<Cut> Division::CutOf(int64_t tensor, DigitId digit) const {
  const Cut* of_factor = factors.By(digit);
  return of_factor != nullptr ? OnTensor(tensor, *of_factor) : std::nullopt;
}

std::optional<Cut> Division::Offer(int64_t tensor, const Cut& cut) const {
  const ShardingRule::Tie& tie = TiesOf(tensor)[cut.axis];
  Cut of_factor = cut;
  of_factor.axis = tie.factor;
  of_factor.stride = cut.stride * tie.stride;
  return tie.factor >= 0 && Admits(of_factor) ? std::optional(of_factor) : std::nullopt;
}

bool Division::Admits(const Cut& of_factor) const {
  using Shares = ShardingRule::Factor::Shares;
  const ShardingRule::Factor& factor = rule_.factors[of_factor.axis];
  if (!Quotient(factor.size, of_factor.top()) || !factors.CanAdd(of_factor)) return false;
  if (is_argument_ && !SuitsRuntime(of_factor, result_)) return false;
  if (!of_factor.is_even() && factor.shares != Shares::kAny) {
    int64_t parts = of_factor.radix;
    for (const Cut& earlier : factors.At(of_factor)) parts *= earlier.radix;
    if (factor.shares == Shares::kEqual || of_factor.extent.range().min < parts) return false;
  }
  return llvm::all_of(llvm::seq(kResult, std::ssize(operands_)), [&](int64_t tensor) {
    const auto is_tied = [&](const auto& tie) { return tie.factor == of_factor.axis; };
    return llvm::none_of(TiesOf(tensor), is_tied) || OnTensor(tensor, of_factor);
  });
}

void Division::Follow(int64_t tensor, const Layout& layout) {
  for (const Cut& cut : layout.cuts()) {
    if (const std::optional<Cut> of_factor = Offer(tensor, cut)) factors.Add(*of_factor);
  }
}

bool SuitsRuntime(const Cut& cut, Dims shape) {
  return cut.stride.is_constant() && (cut.extent.is_constant() || cut.top() == shape[cut.axis]);
}

}  // namespace ingot::sharding
