#include "compiler/codegen/cpu/language/functions.h"

#include <cmath>
#include <numbers>

#include "compiler/codegen/cpu/language/halves.h"
#include "compiler/codegen/cpu/language/series.h"
#include "compiler/codegen/cpu/language/transcendentals.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace ingot::cpu {
namespace {

namespace arith = mlir::arith;
namespace math = mlir::math;
using enum Fn;

// `quick` in the lanes where it `serves`, and the C library's function in the others.
Val OrFromLibrary(Code& code, Val quick, Val serves, const std::string& function,
                  llvm::ArrayRef<Val> operands) {
  const auto call = [&] {
    const Val slow =
        code.CallPerLane(quick.element().isF64() ? function : function + "f", operands);
    return State{Select(serves, quick, slow)};
  };
  return code.If(Any(~serves), call, [&] { return State{quick}; })[0];
}

Val SinOrCos(Code& code, Fn fn, Val x) {
  const Val quick = fn == kSin ? Sin(x) : Cos(x);
  return OrFromLibrary(code, quick, Less(Abs(x), kLargestAngle), stringifyFn(fn).str(), x);
}

Val Power(Code& code, Val base, Val exponent) {
  if (base.element().isF64()) return code.CallPerLane("pow", {base, exponent});
  const Val quick = PowOfF32(base, exponent);
  const Val is_signed = Less(base.Reinterpret(), 0);
  return OrFromLibrary(code, quick, ~(is_signed | IsNan(quick)), "pow", {base, exponent});
}

Val TranscendentalOfF64(Code& code, Fn fn, Val x) {
  if (fn == kExp) return ExpOfF64(x);
  if (fn == kLog) return LogOfF64(x);
  if (fn == kTanh) return TanhOfF64(x);
  if (fn == kSigmoid) return 1 / (ExpOfF64(-x) + 1);
  if (fn == kGelu) return code.CallPerLane("erfc", x * -std::sqrt(0.5)) * 0.5 * x;
  if (fn == kGeluTanh) {
    return (TanhOfF64((x * x * x * 0.044715 + x) * std::sqrt(2 / std::numbers::pi)) + 1) * 0.5 * x;
  }
  return code.CallPerLane(stringifyFn(fn).str(), x);
}

Val OfFloats(Code& code, Fn fn, Val a, Val b) {
  const bool is_f64 = a.element().isF64();
  if (fn == kSin || fn == kCos) return SinOrCos(code, fn, a);
  if (is_f64 && fn >= kExp && fn <= kGeluTanh) return TranscendentalOfF64(code, fn, a);
  // clang-format off
  switch (fn) {
    case kFloor: return a.Apply<math::FloorOp>();
    case kCeil: return a.Apply<math::CeilOp>();
    case kRound: return a.Apply<math::RoundEvenOp>();
    case kSqrt: return Sqrt(a);
    case kExp: return a.lanes() == 16 && code.target().level == CpuLevel::kV4 ? ExpByScaling(a) : Exp(a);
    case kLog: return Log(a);
    case kAtan: return AtanOfF32(a);
    case kTanh: return Tanh(a);
    case kErf: return Erf(a);
    case kSigmoid: return Sigmoid(a);
    case kGelu: return Gelu(a);
    case kGeluTanh: return GeluTanh(a);
    case kDiv: return a / b;
    case kRem: return code.CallPerLane(is_f64 ? "fmod" : "fmodf", {a, b});
    case kPow: return Power(code, a, b);
    default: llvm_unreachable("not a function of floats");
  }
  // clang-format on
}

// The processor traps on a divisor of 0, and on the lowest value over -1, so it sees neither.
Val Divide(Fn fn, Val a, Val b, bool is_signed) {
  const Val zero = a.Like(0);
  const Val by_zero = Equal(b, zero);
  if (!is_signed) {
    const Val divisor = Select(by_zero, b.Like(1), b);
    return fn == kRem ? a.Apply<arith::RemUIOp>(divisor)
                      : Select(by_zero, zero, a.Apply<arith::DivUIOp>(divisor));
  }
  const Val special = by_zero | Equal(b, b.Like(-1));
  const Val divisor = Select(special, b.Like(1), b);
  return fn == kRem ? a.Apply<arith::RemSIOp>(divisor) : Select(special, a * b, a / divisor);
}

// By repeated squaring. A negative power is truncated, and as in a division that of 0 is 0.
Val IntegerPower(Code& code, Val base, Val exponent, bool is_signed) {
  const int64_t lanes = std::max(base.lanes(), exponent.lanes());
  const Val zero = base.Like(0);
  const Val one = base.Like(1);
  const State start = {one.Spread(lanes), base.Spread(lanes), exponent.Spread(lanes)};
  const Val power = code.While(start, [&](const State& so_far) -> State {
    const Val product = so_far[0];
    const Val square = so_far[1];
    const Val bits = so_far[2];
    const Val next = Select(Equal(bits & one, one), product * square, product);
    const Val rest = bits >> 1;
    return {Any(~Equal(rest, zero)), next, square * square, rest};
  })[0];
  if (!is_signed) return power;
  const Val is_fraction = ~Equal(Abs(base), one);
  return Select(Less(exponent, 0) & is_fraction, zero, power);
}

Val Shift(Fn fn, Val a, Val b, bool is_signed) {
  const Val last_bit = b.Like(a.element().getIntOrFloatBitWidth() - 1);
  const Val inside = LessEqual(b, last_bit, /*is_signed=*/false);
  const Val count = Select(inside, b, last_bit);
  if (fn == kShiftRight && is_signed) return a.Apply<arith::ShRSIOp>(count);
  const Val shifted =
      fn == kShiftLeft ? a.Apply<arith::ShLIOp>(count) : a.Apply<arith::ShRUIOp>(count);
  return Select(inside, shifted, a.Like(0));
}

Val SaturateToInteger(Code& code, Val value, ElementType to) {
  const bool is_signed = IsSignedInteger(to);
  const double limit = std::exp2(8 * ByteSize(to) - (is_signed ? 1 : 0));

  // A float holds both ends of a narrow type's range.
  if (ByteSize(to) <= 2) {
    // A conversion can round too, and the ends are whole, so it may as well do so after the clamp.
    auto rounded = value.value().getDefiningOp<math::RoundEvenOp>();
    if (rounded) value = Val(&value.builder(), rounded.getOperand());
    const Val floored =
        is_signed ? AtLeast(Select(IsNan(value), value.Like(0), value), value.Like(-limit))
                  : AtLeast(value.Like(0), value);
    const Val clamped = AtMost(floored, value.Like(limit - 1));
    const mlir::Type word = code.RegisterType(ElementType::kI32);
    const Val whole = rounded ? CallIntrinsic("llvm.lrint", clamped.TypeWith(word), clamped)
                              : clamped.Convert<arith::FPToSIOp>(word);
    return whole.Convert<arith::TruncIOp>(code.RegisterType(to));
  }
  const Val clamped =
      AtLeast(Select(IsNan(value), value.Like(0), value), value.Like(is_signed ? -limit : 0));
  const Val converted = is_signed ? clamped.Convert<arith::FPToSIOp>(code.RegisterType(to))
                                  : clamped.Convert<arith::FPToUIOp>(code.RegisterType(to));
  const Val highest = EmitScalar(code, IdentityOf(kMin, to));
  return Select(Less(clamped, limit), converted, highest);
}

}  // namespace

Val EmitFn(Code& code, Fn fn, ElementType type, llvm::ArrayRef<Val> operands) {
  const Val a = operands.front();
  const Val b = operands.back();
  const bool is_signed = IsFloat(type) || IsSignedInteger(type);
  const auto pick = [&](Val take_b) {
    const Val chosen = Select(take_b, b, a);
    // Were it `b` for NaN, LLVM would merge the two choices, and lose the instruction for the
    // first.
    return IsFloat(type) ? Select(IsNan(b), a + b, chosen) : chosen;
  };
  // clang-format off
  switch (fn) {
    case kNeg: return -a;
    case kAbs: return is_signed ? Abs(a) : a;
    case kSign: {
      const Val up = Select(Less(a.Like(0), a, is_signed), a.Like(1), a);
      return is_signed ? Select(Less(a, 0), a.Like(-1), up) : up;
    }
    case kNot: return ~a;
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kMax: return pick(Less(a, b, is_signed));
    case kMin: return pick(Less(b, a, is_signed));
    case kAnd: return a & b;
    case kOr: return a | b;
    case kXor: return a ^ b;
    case kShiftLeft: case kShiftRight: return Shift(fn, a, b, is_signed);
    case kEqual: return Equal(a, b);
    case kLess: return Less(a, b, is_signed);
    case kLessEqual: return LessEqual(a, b, is_signed);
    case kSelect: return Select(a, operands[1], b);
    case kPow: return IsFloat(type) ? OfFloats(code, fn, a, b) : IntegerPower(code, a, b, is_signed);
    default: return IsFloat(type) ? OfFloats(code, fn, a, b) : Divide(fn, a, b, is_signed);
  }
  // clang-format on
}

Val EmitCast(Code& code, Val value, ElementType from, ElementType to) {
  const mlir::Type type = code.RegisterType(to);
  if (to == ElementType::kBool) return ~Equal(value, value.Like(0));
  if (type == value.element()) return value;
  const bool narrows = type.getIntOrFloatBitWidth() < value.element().getIntOrFloatBitWidth();
  const bool is_signed = IsSignedInteger(from);
  if (IsFloat(from) && IsFloat(to)) {
    return narrows ? value.Convert<arith::TruncFOp>(type) : value.Convert<arith::ExtFOp>(type);
  }
  if (IsFloat(from)) return SaturateToInteger(code, value, to);
  if (IsFloat(to)) {
    return is_signed ? value.Convert<arith::SIToFPOp>(type) : value.Convert<arith::UIToFPOp>(type);
  }
  if (narrows) return value.Convert<arith::TruncIOp>(type);
  return is_signed ? value.Convert<arith::ExtSIOp>(type) : value.Convert<arith::ExtUIOp>(type);
}

Val EmitMap(Code& code, Fn fn, ElementType from, ElementType to, llvm::ArrayRef<Val> operands) {
  if (fn == kBitcast) return code.Bitcast(operands[0], from, to);
  const Val result =
      fn == kCast ? EmitCast(code, operands[0], from, to) : EmitFn(code, fn, from, operands);
  const bool is_exact = llvm::is_contained({kNeg, kAbs, kMax, kMin, kSelect}, fn);
  return is_exact ? result : RoundTo(result, to, code.target());
}

Val EmitScalar(Code& code, const HostTensor& scalar) {
  return IsFloat(scalar.type()) ? code.Number(scalar.type(), scalar.Get<double>(0))
                                : code.Integer(scalar.Get<int64_t>(0), scalar.type());
}

int64_t InstructionsFor(mlir::Operation* op) {
  if (IsView(op) || mlir::isa<ConstantOp, UnpackOp, YieldOp>(op)) return 0;
  auto map = mlir::dyn_cast<MapOp>(op);
  if (!map) return 10;
  const Fn fn = map.getFn();
  if (fn == kRem) return 400;
  if (fn == kSin || fn == kCos || fn == kPow) return 80;
  if (fn >= kExp && fn <= kGeluTanh) return 25;
  return ElementOf(map) != ElementType::kF16 && fn != kDiv && fn != kSqrt ? 1 : 6;
}

}  // namespace ingot::cpu
