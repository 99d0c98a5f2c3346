#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;
using enum Fn;

size_t Arity(Fn fn) {
  if (fn == kSelect) return 3;
  return fn >= kAdd ? 2 : 1;
}

bool IsComparison(Fn fn) { return fn == kEqual || fn == kLess || fn == kLessEqual; }

bool Accepts(Fn fn, ElementType type) {
  if (fn == kCast || fn == kSelect || fn == kMax || fn == kMin || IsComparison(fn)) return true;
  if (fn == kNot || fn == kAnd || fn == kOr || fn == kXor) return !IsFloat(type);
  if (fn >= kFloor && fn <= kGeluTanh) return IsFloat(type);
  if (fn == kShiftLeft || fn == kShiftRight) return !IsFloat(type) && type != ElementType::kBool;
  return type != ElementType::kBool;
}

bool IsSplatOf(Value value, double number) {
  const std::optional<HostTensor> splat = SplatOf(value);
  return splat && splat->Get<double>(0) == number;
}

Value FoldSplats(MapOp op, GraphBuilder& graph) {
  const SymbolValues no_symbols;
  const Weights no_weights;
  Evaluation scalars{{}, no_symbols, no_weights};
  for (const Value input : op.getInputs()) {
    const std::optional<HostTensor> splat = SplatOf(input);
    if (!splat) return {};
    scalars.operands.push_back(*splat);
  }
  HostTensor result(ElementOf(op), {});
  if (!op.Evaluate(scalars, result).ok()) return {};
  return graph.Broadcast(graph.Constant(result), ShapeOf(op));
}

// Along an axis on which every operand repeats, the function needs to be applied only once.
Value FoldBroadcasts(MapOp op, GraphBuilder& graph) {
  llvm::SmallVector<Value> narrow;
  for (const Value input : op.getInputs()) {
    auto broadcast = input.getDefiningOp<BroadcastOp>();
    if (!broadcast) return {};
    narrow.push_back(broadcast.getInput());
  }
  for (int64_t axis = 0; axis < RankOf(op); ++axis) {
    const auto repeats = [&](Value input) { return ShapeOf(input)[axis] != ShapeOf(op)[axis]; };
    if (!llvm::all_of(narrow, repeats)) continue;
    return graph.Broadcast(op.Reapply(graph, narrow), ShapeOf(op));
  }
  return {};
}

Value FoldIdentities(MapOp op, GraphBuilder& graph) {
  const Fn fn = op.getFn();
  const Value a = op.getInputs().front();
  const Value b = op.getInputs().back();
  if ((fn == kCast || fn == kBitcast) && a.getType() == op.getType()) return a;
  if (MapOp inner = fn == kCast ? DefiningMap(a, kCast) : MapOp();
      inner && ElementOf(a) == ElementType::kF32 && IsHalf(ElementOf(op)) &&
      inner.getOperand(0).getType() == op.getType()) {
    return inner.getOperand(0);
  }
  if ((fn == kMul || fn == kDiv || fn == kPow) && IsSplatOf(b, 1)) return a;
  if (fn == kMul && IsSplatOf(a, 1)) return b;
  if (fn == kPow && IsSplatOf(b, 2)) return graph.Map(kMul, {a, a});
  if (fn == kPow && IsSplatOf(b, 3)) return graph.Map(kMul, {graph.Map(kMul, {a, a}), a});
  if (fn == kSelect && SplatOf(a)) return op.getInputs()[IsSplatOf(a, 0) ? 2 : 1];
  return {};
}

Term SlopeOfGelu(Term x) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const Term below = (x * (1 / sqrt2)).Apply(kErf) * 0.5 + 0.5;
  return below + x * Exp(x * x * -0.5) * (inv_sqrtpi / sqrt2);
}

Term SlopeOfGeluTanh(Term x) {
  const double scale = std::sqrt(2 / std::numbers::pi);
  const Term square = x * x;
  const Term tanh = Tanh(x * (square * (scale * 0.044715) + scale));
  const Term inner_slope = square * (3 * scale * 0.044715) + scale;
  return (tanh + 1.0 + x * (1.0 - tanh * tanh) * inner_slope) * 0.5;
}

// Whether `value` is a sum, except for its shape, its type and a factor.
bool IsScaledSum(Value value) {
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr) return false;
  if (auto reduce = mlir::dyn_cast<ReduceOp>(op)) return reduce.getFn() == kAdd;
  auto map = mlir::dyn_cast<MapOp>(op);
  const bool scales = map && (map.getFn() == kCast || map.getFn() == kMul || map.getFn() == kDiv);
  return (scales || IsView(op)) && IsScaledSum(op->getOperand(0));
}

// A root of a sum is how exporters write a norm or a deviation, to which PyTorch gives the slope 0
// where it is 0.
Term GradientOfRoot(Term radicand, Term gradient) {
  if (!IsScaledSum(radicand)) return gradient;
  return Select(~(Equal(radicand, 0.0) & ~(Abs(gradient) < HUGE_VAL)), gradient, 0.0);
}

// Of `max` or `min`, which gave `y`. Against a constant, the operand need not be kept.
Term GradientOfChoice(Term own, Term other, Term y, Term gradient) {
  if (SplatOf(other)) return Select(~Equal(y, other), gradient, 0.0);
  return Select(Equal(own, y), Select(Equal(other, y), gradient * 0.5, gradient), 0.0);
}

}  // namespace

MapOp DefiningMap(Value value, Fn fn) {
  auto map = value.getDefiningOp<MapOp>();
  return map && map.getFn() == fn ? map : MapOp();
}

Result<TensorType> MapOp::InferType() {
  const Fn fn = getFn();
  const std::string_view name = stringifyFn(fn);
  if (getInputs().size() != Arity(fn)) {
    return BadInput("{} takes {} operands, not {}", name, Arity(fn), getInputs().size());
  }
  const TensorType type = TypeOf(getInputs().back());
  const TensorType truths = TensorType::get(getContext(), ElementType::kBool, type.shape());
  for (const auto [i, input] : llvm::enumerate(getInputs())) {
    const TensorType expected = fn == kSelect && i == 0 ? truths : type;
    if (TypeOf(input) != expected) {
      return BadInput(
          "operand {} of {} is {}, but must be {} to match the last one; `map` does not broadcast "
          "or convert",
          i, name, ToString(TypeOf(input)), ToString(expected));
    }
  }
  if (!Accepts(fn, type.element())) {
    return BadInput("{} is not defined on {}", name, Name(type.element()));
  }
  const ElementType declared = ElementOf(getResult());
  if (fn == kBitcast &&
      (!Accepts(fn, declared) || ByteSize(declared) != ByteSize(type.element()))) {
    return BadInput("the bits of {} do not make {}", Name(type.element()), Name(declared));
  }
  if (fn == kCast || fn == kBitcast) return WithShape(getResult(), type.shape());
  return IsComparison(fn) ? truths : type;
}

Value MapOp::Reapply(GraphBuilder& graph, llvm::ArrayRef<Value> operands) {
  if (getFn() == kCast) return graph.Cast(operands[0], ElementOf(*this));
  if (getFn() == kBitcast) return graph.Bitcast(operands[0], ElementOf(*this));
  return graph.Map(getFn(), operands);
}

Value MapOp::Fold(GraphBuilder& graph) {
  for (const auto fold : {FoldSplats, FoldIdentities, FoldBroadcasts}) {
    if (const Value folded = fold(*this, graph)) return folded;
  }
  return {};
}

ShardingRule MapOp::Sharding() {
  ShardingRule rule = ShardingRule::AlongAxes(*this, ShapeOf(*this));
  rule.is_linear = getFn() == kAdd || getFn() == kSub || getFn() == kNeg;
  return rule;
}

// Formulas use the result where they can, since whatever follows usually keeps it anyway.
Value MapOp::Gradient(GraphBuilder& graph, unsigned operand, Value gradient) {
  const Term g(graph, gradient);
  const Term y(graph, getResult());
  const Term a(graph, getInputs().front());
  const Term b(graph, getInputs().back());
  const bool first = operand == 0;
  // For slopes that can be infinite. What a `select` has not taken must stay without effect.
  const auto steep = [&](Term product) { return Select(~Equal(g, 0.0), product, 0.0); };
  // clang-format off
  switch (getFn()) {
    case kCast: return g.As(ElementOf(a));
    case kNeg: return -g;
    case kAbs: return g * a.Apply(kSign);
    case kSqrt: return steep(GradientOfRoot(a, g * 0.5 / y));
    case kExp: return steep(g * y);
    case kLog: return steep(g / a);
    case kSin: return g * a.Apply(kCos);
    case kCos: return -g * a.Apply(kSin);
    case kAtan: return g / (a * a + 1.0);
    case kTanh: return g * (1.0 - y * y);
    case kErf: return g * Exp(-(a * a)) * (2 * std::numbers::inv_sqrtpi);
    case kSigmoid: return g * y * (1.0 - y);
    case kGelu: return g * SlopeOfGelu(a.Widened()).As(ElementOf(a));
    case kGeluTanh: return g * SlopeOfGeluTanh(a.Widened()).As(ElementOf(a));
    case kAdd: return g;
    case kSub: return first ? g : -g;
    case kMul: return g * (first ? b : a);
    case kDiv: return steep((first ? g : -(g * y)) / b);
    case kRem: return first ? g : g * ((y - a) / b).Apply(kRound);
    case kPow: return steep(
        first ? GradientOfRoot(a, Select(~Equal(b, 0.0), g * b * Pow(a, b - 1.0), 0.0))
              : Select(~Equal(a, 0.0), g * y * Log(a), 0.0));
    case kMax:
    case kMin: return GradientOfChoice(first ? a : b, first ? b : a, y, g);
    case kSelect: return Select(operand == 1 ? a : ~a, g, 0.0);
    default: return {};  // It rises in steps.
  }
  // clang-format on
}

}  // namespace ingot
