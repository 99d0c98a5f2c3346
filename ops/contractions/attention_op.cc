// Attention's type, gradient and sharding rule. attention_evaluation.cc has its meaning.

#include "llvm/ADT/SetVector.h"
#include "mlir/IR/IRMapping.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;
using enum AttentionResult;
using enum ElementType;

Status CheckRegion(AttentionOp op) {
  mlir::Block& body = *op.getBody();
  const auto scalar = [&](ElementType type) -> mlir::Type {
    return TensorType::get(op.getContext(), type, {});
  };
  llvm::SmallVector<mlir::Type> arguments = {scalar(kF32)};
  for (const Value extra : op.extras()) arguments.push_back(scalar(ElementOf(extra)));
  if (!llvm::equal(body.getArgumentTypes(), arguments)) {
    return BadInput("its region must take an f32 scalar, and then a scalar for each extra");
  }
  const llvm::SmallVector<mlir::Type> results(op.is_gradient() ? 3 : 2, scalar(kF32));
  const auto is_formula = [](mlir::Operation& inner) {
    return mlir::isa<MapOp, ConstantOp>(inner) && RankOf(inner.getResult(0)) == 0;
  };
  if (body.empty() || !mlir::isa<YieldOp>(body.back()) ||
      !llvm::equal(body.back().getOperandTypes(), results) ||
      !llvm::all_of(body.without_terminator(), is_formula)) {
    return BadInput("its region must be maps on scalars, and yield {} in f32", results.size());
  }
  return {};
}

// Adds the slope of the score to what the region yields.
void YieldSlope(AttentionOp op) {
  mlir::Operation* yield = op.getBody()->getTerminator();
  GraphBuilder graph(yield);
  llvm::SetVector<Value> varying;
  varying.insert(op.product());
  for (MapOp map : op.getOps<MapOp>()) {
    const auto varies = [&](Value input) { return varying.contains(input); };
    if (IsFloat(ElementOf(map)) && llvm::any_of(map.getInputs(), varies)) varying.insert(map);
  }
  llvm::DenseMap<Value, Value> slopes = {{op.score(), graph.Scalar(kF32, 1)}};
  for (const Value value : llvm::reverse(varying.getArrayRef().drop_front())) {
    auto map = value.getDefiningOp<MapOp>();
    for (const auto [position, input] : llvm::enumerate(map.getInputs())) {
      if (!slopes.lookup(value) || !varying.contains(input)) continue;
      const Value share = map.Gradient(graph, position, slopes.at(value));
      Value& sum = slopes[input];
      if (share) sum = sum ? graph.Map(Fn::kAdd, {sum, share}) : share;
    }
  }
  const Value slope = slopes.lookup(op.product());
  yield->insertOperands(2, slope ? slope : graph.Scalar(kF32, 0));
}

}  // namespace

Dims AttentionOp::batch() { return Dims(ShapeOf(keys())).first(RankOf(keys()) - 2); }

Dims AttentionOp::rows() {
  return Dims(ShapeOf(queries())).first(RankOf(queries()) - 1).subspan(batch().size());
}

Dim AttentionOp::key_count() { return ShapeOf(keys()).end()[-2]; }

bool AttentionOp::has_output() { return is_gradient() && RankOf(row_sums()) == RankOf(queries()); }

bool AttentionOp::IsMatrix(unsigned operand) {
  const size_t backward = 3 + range().size();
  return operand < 3 || (has_output() && (operand == backward || operand == backward + 2));
}

bool AttentionOp::HasFactor() {
  const std::optional<HostTensor> constant = SplatOf(factor());
  return !constant || constant->Get<double>(0) != 1;
}

Result<TensorType> AttentionOp::InferType() {
  const size_t fixed = (is_gradient() ? 6 : 3) + (getRanged() ? 2 : 0);
  if (getNumOperands() < fixed) return BadInput("needs at least {} operands", fixed);
  const ElementType type = ElementOf(queries());
  if (!IsFloat(type) || type == kF64 || RankOf(keys()) < 2 || RankOf(values()) < 2 ||
      RankOf(queries()) < RankOf(keys()) || !ShapeOf(keys()).back().is_constant() ||
      !ShapeOf(values()).back().is_constant()) {
    return BadInput("needs matrices of f32 or a half type, whose last size is fixed");
  }
  const auto of_rows = [&](ElementType element, const Shape& last) {
    return TensorType::get(getContext(), element, Join({batch(), rows(), last}));
  };
  const Dim width = ShapeOf(values()).back();
  std::vector<TensorType> expected = {
      of_rows(type, {ShapeOf(keys()).back()}), WithShape(queries(), ShapeOf(keys())),
      WithShape(queries(), Join({batch(), Shape{key_count(), width}}))};
  expected.resize(expected.size() + range().size(), of_rows(kI64, {}));
  if (is_gradient()) {
    expected.insert(expected.end(), {of_rows(type, {width}), of_rows(kF32, {2}),
                                     has_output() ? of_rows(type, {width}) : of_rows(kF32, {})});
  }
  for (const Value extra : extras()) expected.push_back(of_rows(ElementOf(extra), {key_count()}));
  for (const auto [position, operand, wanted] : llvm::enumerate(getInputs(), expected)) {
    if (TypeOf(operand) == wanted) continue;
    return BadInput("operand {} is {}, but must be {}", position, ToString(TypeOf(operand)),
                    ToString(wanted));
  }
  INGOT_RETURN_IF_ERROR(CheckRegion(*this));
  if (getGives() == kOutput) return of_rows(ElementOf(*this) == kF32 ? kF32 : type, {width});
  if (getGives() == kStatistics) return of_rows(kF32, {2});
  return expected[static_cast<size_t>(getGives()) - static_cast<size_t>(kQueryGradient)];
}

AttentionOp AttentionOp::Variant(GraphBuilder& graph, AttentionResult gives,
                                 mlir::ValueRange inputs, bool ranged) {
  auto variant = mlir::cast<AttentionOp>(graph.clone(**this));
  variant.setGives(gives);
  variant.setRanged(ranged);
  variant->setOperands(inputs);
  if (variant.is_gradient() && !is_gradient()) YieldSlope(variant);
  variant.getResult().setType(*variant.InferType());
  return variant;
}

bool AttentionOp::IsSibling(AttentionOp other) {
  using mlir::OperationEquivalence;
  return getGives() != other.getGives() && is_gradient() == other.is_gradient() &&
         getRanged() == other.getRanged() && llvm::equal(getInputs(), other.getInputs()) &&
         OperationEquivalence::isRegionEquivalentTo(&getRegion(), &other.getRegion(),
                                                    OperationEquivalence::IgnoreLocations);
}

bool AttentionOp::HasGradient() { return getGives() == kOutput; }

// As in flash attention, the backward pass computes the scores again, from each row's statistics.
// GradientOp::CheckPath sees to it that no extra is asked for.
Value AttentionOp::Gradient(GraphBuilder& graph, unsigned operand, Value gradient) {
  GraphBuilder forward(*this);
  const Value of_rows = Variant(forward, kStatistics, getInputs(), getRanged());
  const Value sums = graph.Reduce(
      Fn::kAdd, Term(graph, gradient).Widened() * graph.Widen(getResult()), {RankOf(gradient) - 1});
  llvm::SmallVector<Value> inputs = getInputs();
  inputs.insert(inputs.end() - static_cast<int64_t>(extras().size()),
                {graph.Cast(gradient, ElementOf(queries())), of_rows, sums});
  const std::array kinds = {kQueryGradient, kKeyGradient, kValueGradient};
  return Variant(graph, kinds.at(operand), inputs, getRanged());
}

ShardingRule AttentionOp::Sharding() {
  using Role = ShardingRule::Factor::Role;
  const bool sums_rows = getGives() >= kKeyGradient;
  ShardingRule rule(*this);
  for (const auto [axis, size] : llvm::enumerate(Join({batch(), rows()}))) {
    const bool is_row = axis >= batch().size();
    const int64_t factor = rule.Add({size, is_row && sums_rows ? Role::kSummed : Role::kKept});
    if (!is_row || !sums_rows) rule.result[axis].factor = factor;
    for (const auto [position, ties] : llvm::enumerate(rule.operands)) {
      if (!is_row || (position != 1 && position != 2)) ties[axis].factor = factor;
    }
  }
  return rule;
}

}  // namespace ingot
