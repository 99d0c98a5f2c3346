// Arithmetic, comparisons, logic, activations and casts.

#include <cmath>
#include <limits>
#include <numbers>

#include "compiler/frontend/onnx/file/tensor_reader.h"
#include "compiler/frontend/onnx/operators/helpers/conversion.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

using enum Fn;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <Fn kFn>
Outputs Unary(const Node& node, Builder&) {
  return node.Input(0).Apply(kFn);
}

template <Fn kFn>
Outputs Binary(const Node& node, Builder&) {
  return node.Input(0).Apply(kFn, node.Input(1));
}

template <Fn kFn>
Outputs Swapped(const Node& node, Builder&) {
  return node.Input(1).Apply(kFn, node.Input(0));
}

// Integers are whole already.
template <Fn kFn>
Outputs Rounding(const Node& node, Builder&) {
  const Term x = node.Input(0);
  return IsFloat(ElementOf(x)) ? x.Apply(kFn) : x;
}

template <Fn kFn>
Outputs Variadic(const Node& node, Builder& graph) {
  const Values inputs = node.Inputs();
  Term total = node.Input(0);
  for (const Value input : llvm::drop_begin(inputs)) total = total.Apply(kFn, input);
  return total;
}

// A function of several steps, whose result is rounded only once to a half type.
template <Term (*kFormula)(Term x, const Node& node)>
Outputs Composite(const Node& node, Builder&) {
  const Term x = node.Input(0);
  return kFormula(x.Widened(), node).As(ElementOf(x));
}

template <Term (*kFormula)(Term x)>
Term Plain(Term x, const Node&) {
  return kFormula(x);
}

// log(1 + x) without the loss of a small x: the quotient undoes the rounding of the sum.
Term Log1p(Term x) {
  const Term sum = x + 1.0;
  const Term is_ordinary = ~(Equal(sum, 1.0) | Equal(sum, kInfinity));
  return Select(is_ordinary, Log(sum) * (x / Select(is_ordinary, sum - 1.0, 1.0)), x);
}

// exp(x) - 1, without the loss of a small x.
Term Expm1(Term x) { return Tanh(x * 0.5) * (Exp(x) + 1.0); }

// Negates `value` where `x` is negative. Unlike Abs and Sign, this has a slope at 0.
Term FlipWith(Term x, Term value) { return Select(x < 0.0, -value, value); }

Term Tan(Term x, const Node&) { return x.Apply(kSin) / x.Apply(kCos); }

Term Asin(Term x, const Node&) { return (x / Sqrt((1.0 - x) * (x + 1.0))).Apply(kAtan); }

Term Acos(Term x, const Node&) { return Sqrt((1.0 - x) / (x + 1.0)).Apply(kAtan) * 2.0; }

Term Cosh(Term x, const Node&) { return Exp(x - std::numbers::ln2) + Exp(-x - std::numbers::ln2); }

Term Sinh(Term x, const Node& node) { return Tanh(x) * Cosh(x, node); }

// Beyond this, 1 is lost beside x * x, which may overflow.
constexpr double kHuge = 1e9;

Term Asinh(Term x, const Node&) {
  const Term a = FlipWith(x, x);
  const Term moderate = Log1p(a + a * a / (Sqrt(a * a + 1.0) + 1.0));
  return FlipWith(x, Select(a < kHuge, moderate, Log(a) + std::numbers::ln2));
}

Term Acosh(Term x, const Node&) {
  const Term moderate = Log1p(x - 1.0 + Sqrt(x - 1.0) * Sqrt(x + 1.0));
  return Select(x < kHuge, moderate, Log(x) + std::numbers::ln2);
}

Term Atanh(Term x, const Node&) { return (Log1p(x) - Log1p(-x)) * 0.5; }

// At 0, this and the functions like it have the slope of their negative side, as in PyTorch.
Term LeakyRelu(Term x, const Node& node) {
  return Select(x <= 0.0, x * node.Float("alpha", 0.01F), x);
}

Term ThresholdedRelu(Term x, const Node& node) {
  return Select(x > node.Float("alpha", 1), x, 0.0);
}

// What is not selected has a gradient of 0, which an overflow there would turn into NaN.
Term NegativePart(Term x) { return Select(x <= 0.0, x, 0.0); }

Term Elu(Term x, const Node& node) {
  return Select(x <= 0.0, Expm1(NegativePart(x)) * node.Float("alpha", 1), x);
}

Term Selu(Term x, const Node& node) {
  return Select(x <= 0.0, Expm1(NegativePart(x)) * node.Float("alpha", 1.6732632423543772), x) *
         node.Float("gamma", 1.0507009873554805);
}

Term Celu(Term x, const Node& node) {
  const double alpha = node.Float("alpha", 1);
  return Select(x < 0.0, Expm1(NegativePart(x) / alpha) * alpha, x);
}

Term HardSigmoid(Term x, const Node& node) {
  return Clamp(x * node.Float("alpha", 0.2F) + node.Float("beta", 0.5), 0.0, 1.0);
}

Term HardSwish(Term x, const Node&) { return x * Clamp(x * (1.0 / 6) + 0.5, 0.0, 1.0); }

Term Swish(Term x, const Node& node) { return x * (x * node.Float("alpha", 1)).Apply(kSigmoid); }

Term Softplus(Term x, const Node&) {
  return Select(x >= 0.0, x, 0.0) + Log1p(Exp(-FlipWith(x, x)));
}

Term Softsign(Term x, const Node&) { return x / (Abs(x) + 1.0); }

Term Mish(Term x, const Node& node) { return x * Tanh(Softplus(x, node)); }

Term Shrink(Term input, const Node& node) {
  const Term x = IsFloat(ElementOf(input)) ? input : input.As(ElementType::kF64);
  const double bias = node.Float("bias", 0);
  const double threshold = node.Float("lambd", 0.5);
  // A whole bias leaves integers as they are, since f64 does not hold them all.
  const Term shifted = bias >= 0 && bias == std::floor(bias) ? input : x;
  return Select(x < -threshold, shifted + bias, Select(x > threshold, shifted - bias, 0.0));
}

Term Sum(Term total, const Node& node) {
  const size_t count = node.input_count();
  for (size_t i = 1; i < count; ++i) total = total + node.Input(i).Widened();
  return total;
}

Term Mean(Term first, const Node& node) {
  return Sum(first, node) / static_cast<double>(node.input_count());
}

// Whether f32 is known to hold every element.
bool FitsF32(Value x) {
  if (const std::optional<HostTensor> splat = SplatOf(x)) {
    return static_cast<float>(splat->Get<double>(0)) == splat->Get<double>(0);
  }
  return ElementOf(x) == ElementType::kF32 || ByteSize(ElementOf(x)) <= 2;
}

// A whole power that the type holds is exact, whatever the type of the exponent.
Term PowerOfIntegers(Term base, Term exponent) {
  using enum ElementType;
  const ElementType type = ElementOf(base);
  const Term exact = Pow(base.As(kI64), exponent.As(kI64)).As(type);
  if (!IsFloat(ElementOf(exponent))) return exact;
  const Term real = Pow(base.As(kF64), exponent.As(kF64));
  const Term fits = (real >= IdentityOf(kMax, type).Get<double>(0)) &
                    (real <= IdentityOf(kMin, type).Get<double>(0));
  return Select(Equal(exponent.Apply(kFloor), exponent) & fits, exact, real.As(type));
}

Term Power(Term base, const Node& node) {
  const Term exponent = node.Input(1);
  if (!IsFloat(ElementOf(base))) return PowerOfIntegers(base, exponent);
  // Rounding the exponent could make an odd one even, or a fraction whole.
  const ElementType type = FitsF32(exponent) ? ElementOf(base) : ElementType::kF64;
  return Pow(base.As(type), exponent.As(type));
}

// Exporters write the losses that start from logits as log(sigmoid(x)) and log(1 - sigmoid(x)).
// These are infinite once the sigmoid rounds to 0 or 1, where the framework's own loss is not.
Outputs Logarithm(const Node& node, Builder& graph) {
  const Term input = node.Input(0);
  MapOp difference = DefiningMap(input, kSub);
  const auto minuend = difference ? SplatOf(difference.getInputs()[0]) : std::nullopt;
  const bool is_complement = minuend && minuend->Get<double>(0) == 1;
  MapOp sigmoid = DefiningMap(is_complement ? difference.getInputs()[1] : Value(input), kSigmoid);
  if (!sigmoid || graph.behaviour().mode == Behaviour::Mode::kAsWritten) return Log(input);
  const Term x = Term(graph, sigmoid.getInputs()[0]).Widened();
  return (-Softplus(is_complement ? x : -x, node)).As(ElementOf(input));
}

Outputs Reciprocal(const Node& node, Builder&) { return 1.0 / node.Input(0); }

Outputs Relu(const Node& node, Builder&) { return Max(node.Input(0), 0.0); }

// An infinite slope would make NaN of 0, so only a gradient takes that side there.
Outputs PRelu(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  return Select(graph.behaviour().open ? x <= 0.0 : x < 0.0, x * node.Input(1), x);
}

Term ChosenGelu(Term x, const Node& node) {
  return x.Apply(node.Choice("approximate", {"none", "tanh"}) == "none" ? kGelu : kGeluTanh);
}

Outputs Gelu(const Node& node, Builder&) { return ChosenGelu(node.Input(0), node); }

template <Term (*kActivation)(Term x, const Node& node)>
Outputs GatedUnit(const Node& node, Builder& graph) {
  const Term gate = node.Input(0);
  const Value linear = graph.Conform(node.Input(1).Widened(), ShapeOf(gate));
  return (kActivation(gate.Widened(), node) * linear).As(ElementOf(gate));
}

Outputs Clip(const Node& node, Builder&) {
  Term x = node.Input(0);
  if (const auto low = node.Find<double>("min")) x = Max(x, *low);
  if (const auto high = node.Find<double>("max")) x = Min(x, *high);
  if (node.HasInput(1)) x = Max(x, node.Input(1));
  if (node.HasInput(2)) x = Min(x, node.Input(2));
  return x;
}

// Without `fmod`, the result has the divisor's sign.
Outputs Modulo(const Node& node, Builder&) {
  const Term divisor = node.Input(1);
  const Term rest = node.Input(0) % divisor;
  if (node.Flag("fmod")) return rest;
  const Term is_zero = Equal(rest, 0.0);
  const Term moved = Select(((rest < 0.0) ^ (divisor < 0.0)) & ~is_zero, rest + divisor, rest);
  if (!IsFloat(ElementOf(rest))) return moved;
  return Select(is_zero, Select(divisor < 0.0, rest.Lift(-0.0), 0.0), moved);
}

Outputs BitShift(const Node& node, Builder&) {
  const bool left = node.Choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return node.Input(0).Apply(left ? kShiftLeft : kShiftRight, node.Input(1));
}

Outputs IsNaN(const Node& node, Builder&) { return IsNan(node.Input(0)); }

Outputs IsInf(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const bool positive = node.Flag("detect_positive", true);
  const bool negative = node.Flag("detect_negative", true);
  if (positive && negative) return Equal(Abs(x), kInfinity);
  if (positive || negative) return Equal(x, positive ? kInfinity : -kInfinity);
  return graph.Broadcast(graph.Scalar(ElementType::kBool, 0), ShapeOf(x));
}

Outputs BitCast(const Node& node, Builder& graph) {
  const ElementType type = ValueOrReject(ElementTypeFromOnnx(node.Get<int64_t>("to")));
  const auto numeric = [](ElementType any) {
    return any == ElementType::kBool ? ElementType::kU8 : any;
  };
  const Term x = node.Input(0);
  return graph.Cast(graph.Bitcast(x.As(numeric(ElementOf(x))), numeric(type)), type);
}

Outputs Where(const Node& node, Builder&) {
  return Select(node.Input(0), node.Input(1), node.Input(2));
}

Outputs Cast(const Node& node, Builder& graph) {
  constexpr int64_t kString = 8;
  if (std::holds_alternative<Labelled>(node.InputOperand(0)) && node.Int("to", 0) == kString) {
    return Operands{node.InputOperand(0)};
  }
  const NumberType type = NumberType::Numbered(node.Get<int64_t>("to"));
  return Operands{Convert(node, node.Input(0), type, graph)};
}

Outputs CastLike(const Node& node, Builder& graph) {
  const NumberType type = NumberType::OfInput(node, 1);
  return Operands{Convert(node, node.Input(0), type, graph)};
}

Outputs Identity(const Node& node, Builder&) {
  if (!node.HasInput(0)) Reject("input 0 is missing");
  return std::vector{node.InputOperand(0)};
}

}  // namespace

OperatorTable ElementwiseOperators() {
  return {
      {"Abs", Unary<kAbs>},
      {"Acos", Composite<Acos>},
      {"Acosh", Composite<Acosh>},
      {"Add", Binary<kAdd>},
      {"And", Binary<kAnd>},
      {"Asin", Composite<Asin>},
      {"Asinh", Composite<Asinh>},
      {"Atan", Unary<kAtan>},
      {"Atanh", Composite<Atanh>},
      {"BitCast", BitCast},
      {"BitShift", BitShift},
      {"BitwiseAnd", Binary<kAnd>},
      {"BitwiseNot", Unary<kNot>},
      {"BitwiseOr", Binary<kOr>},
      {"BitwiseXor", Binary<kXor>},
      {"Cast", Cast},
      {"CastLike", CastLike},
      {"Ceil", Rounding<kCeil>},
      {"Celu", Composite<Celu>},
      {"Clip", Clip},
      {"Cos", Unary<kCos>},
      {"Cosh", Composite<Cosh>},
      {"Div", Binary<kDiv>},
      {"Elu", Composite<Elu>},
      {"Equal", Binary<kEqual>},
      {"Erf", Unary<kErf>},
      {"Exp", Unary<kExp>},
      {"Expm1", Composite<Plain<Expm1>>},
      {"Floor", Rounding<kFloor>},
      {"GeGLU", GatedUnit<ChosenGelu>},
      {"Gelu", Gelu},
      {"Greater", Swapped<kLess>},
      {"GreaterOrEqual", Swapped<kLessEqual>},
      {"HardSigmoid", Composite<HardSigmoid>},
      {"HardSwish", Composite<HardSwish>},
      {"Identity", Identity},
      {"IsInf", IsInf},
      {"IsNaN", IsNaN},
      {"LeakyRelu", Composite<LeakyRelu>},
      {"Less", Binary<kLess>},
      {"LessOrEqual", Binary<kLessEqual>},
      {"Log", Logarithm},
      {"Log1p", Composite<Plain<Log1p>>},
      {"Max", Variadic<kMax>},
      {"Mean", Composite<Mean>},
      {"Min", Variadic<kMin>},
      {"Mish", Composite<Mish>},
      {"Mod", Modulo},
      {"Mul", Binary<kMul>},
      {"Neg", Unary<kNeg>},
      {"Not", Unary<kNot>},
      {"Or", Binary<kOr>},
      {"PRelu", PRelu},
      {"Pow", Composite<Power>},
      {"Reciprocal", Reciprocal},
      {"Relu", Relu},
      {"Round", Rounding<kRound>},
      {"Selu", Composite<Selu>},
      {"Shrink", Composite<Shrink>},
      {"Sigmoid", Unary<kSigmoid>},
      {"Sign", Unary<kSign>},
      {"Sin", Unary<kSin>},
      {"Sinh", Composite<Sinh>},
      {"Softplus", Composite<Softplus>},
      {"Softsign", Composite<Softsign>},
      {"Sqrt", Unary<kSqrt>},
      {"Sub", Binary<kSub>},
      {"Sum", Composite<Sum>},
      {"SwiGLU", GatedUnit<Swish>},
      {"Swish", Composite<Swish>},
      {"Tan", Composite<Tan>},
      {"Tanh", Unary<kTanh>},
      {"ThresholdedRelu", Composite<ThresholdedRelu>},
      {"Where", Where},
      {"Xor", Binary<kXor>},
  };
}

}  // namespace ingot::frontend::onnx
