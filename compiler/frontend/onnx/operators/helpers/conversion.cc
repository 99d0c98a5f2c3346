#include "compiler/frontend/onnx/operators/helpers/conversion.h"

#include <cmath>
#include <limits>

#include "compiler/frontend/onnx/file/tensor_reader.h"

namespace ingot::frontend::onnx {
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

// A cast to a half type passes through f32, which may round a number onto a tie between two halves.
// This gives an f32 on the number's own side of the tie.
Term ClearOfTies(Term x, Builder& graph) {
  const Term exact = x.As(ElementType::kF64);
  const Term rounded = x.As(ElementType::kF32);
  const Term bits(graph, graph.Bitcast(rounded, ElementType::kU32));
  const Term may_tie = Equal(bits & bits.Lift(4095.0), 0.0);
  const Term size = Abs(rounded).As(ElementType::kF64);
  const Term inwards = Select(may_tie & (Abs(exact) < size), rounded * (1 - 0x1p-23), rounded);
  return Select(may_tie & (Abs(exact) > size), rounded * (1 + 0x1p-23), inwards);
}

bool WouldRoundTwice(ElementType from, ElementType to) {
  using enum ElementType;
  // An integer that f32 rounds is beyond the range of f16.
  if (to == kF16) return from == kF64;
  return to == kBF16 && from != kF32 && ByteSize(from) >= 4;
}

}  // namespace

NumberType NumberType::Numbered(int64_t number) {
  if (const NarrowType* narrow = FindNarrowType(number)) return {narrow->carrier(), narrow};
  return {ValueOrReject(ElementTypeFromOnnx(number))};
}

NumberType NumberType::OfInput(const Node& node, size_t position) {
  const ElementType carrier = ElementOf(node.Input(position));
  const Operand input = node.InputOperand(position);
  const auto* narrow = std::get_if<Narrow>(&input);
  return {carrier, narrow != nullptr ? narrow->type : nullptr};
}

Term Stashed(const Node& node, Term x, std::string_view attribute) {
  const bool asks_for_f64 = node.Int(attribute, 0) == static_cast<int64_t>(ElementType::kF64);
  return asks_for_f64 && IsFloat(ElementOf(x)) ? x.As(ElementType::kF64) : x.Widened();
}

Operand Convert(const Node& node, Term x, const NumberType& type, Builder& graph) {
  node.IgnoreAttributes({"saturate", "round_mode"});  // Each concerns only some narrow types.
  if (type.narrow != nullptr) x = Round(node, x, *type.narrow, graph);
  if (WouldRoundTwice(ElementOf(x), type.carrier) && type.narrow == nullptr) {
    x = ClearOfTies(x, graph);
  }
  return Carrying(x.As(type.carrier), type.narrow);
}

}  // namespace ingot::frontend::onnx
