#include "compiler/import/conversion.h"

#include <cmath>
#include <limits>

#include "compiler/import/tensor_reader.h"

namespace ingot::onnx {
namespace {

using enum NarrowType::Kind;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
// The lowest bit of an f64's exponent.
constexpr double kExponentUnit = 0x1p52;

// The power of two at or below the magnitude of an f64, once `carry` is added to its bits.
Term PowerOfTwo(Term x, double carry, Builder& graph) {
  const Term bits(graph, graph.Bitcast(x, ElementType::kU64));
  const Term exponent = (bits + carry) & bits.Lift(0x7ff * kExponentUnit);
  return {graph, graph.Bitcast(exponent, ElementType::kF64)};
}

Term Wrap(Term x, const NarrowType& type) {
  const Term above_lowest = x.As(ElementType::kI64) - type.lowest;
  return (above_lowest & above_lowest.Lift(type.highest - type.lowest)) + type.lowest;
}

Term RoundToPower(const Node& node, Term x, const NarrowType& type, Builder& graph) {
  const std::string_view mode = node.Choice("round_mode", {"up", "down", "nearest"});
  const double carry = mode == "up" ? kExponentUnit - 1 : mode == "down" ? 0 : kExponentUnit / 2;
  const Term power = PowerOfTwo(x, carry, graph);
  const Term bounded = Clamp(power, type.lowest, type.highest);
  return Select(node.Flag("saturate", true) ? ~IsNan(x) : Equal(bounded, power), bounded, kNan);
}

Term RoundToFloat(const Node& node, Term x, const NarrowType& type, Builder& graph) {
  if (type.kind == kFinite) x = Select(~IsNan(x), x, type.highest);
  const bool saturates = type.kind == kFinite || node.Flag("saturate", true);
  // Twice the highest value overflows as surely as anything above it.
  const double bound = saturates ? type.highest : 2 * type.highest;
  x = Clamp(x, -bound, bound);
  const double least_normal = std::ldexp(1.0, 1 - type.exponent_bias);
  const Term spacing =
      Max(PowerOfTwo(x, 0, graph), least_normal) * std::ldexp(1.0, -type.mantissa_bits);
  Term rounded = (x / spacing).Apply(Fn::kRound) * spacing;
  if (type.kind == kZeroNan) rounded = Select(~Equal(rounded, 0.0), rounded, 0.0);
  if (saturates) return rounded;
  return Select(Abs(rounded) <= type.highest, rounded, x * (type.kind == kIeee ? kInfinity : kNan));
}

Term Round(const Node& node, Term x, const NarrowType& type, Builder& graph) {
  if (type.is_integer()) return Wrap(x, type);
  const auto round = type.kind == kPowerOfTwo ? RoundToPower : RoundToFloat;
  return round(node, x.As(ElementType::kF64), type, graph);
}

}  // namespace

NumberType NumberType::Numbered(int64_t number) {
  if (const NarrowType* narrow = FindNarrowType(number)) return {narrow->carrier(), narrow};
  return {ValueOrReject(ElementTypeFromOnnx(number))};
}

NumberType NumberType::OfInput(const Node& node, size_t position) {
  const ElementType carrier = ElementOf(node.Input(position));
  const auto* narrow = std::get_if<Narrow>(&node.operands()[position]);
  return {carrier, narrow != nullptr ? narrow->type : nullptr};
}

Operand Convert(const Node& node, Term x, const NumberType& type, Builder& graph) {
  if (type.narrow != nullptr) x = Round(node, x, *type.narrow, graph);
  return Carrying(x.As(type.carrier), type.narrow);
}

}  // namespace ingot::onnx
