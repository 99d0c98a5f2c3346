#include "compiler/codegen/cpu/language/halves.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot::cpu {
namespace {

namespace arith = mlir::arith;

// Drops the low `count` bits, rounding to nearest and ties to even.
Val RoundOff(Val bits, int count) {
  const Val odd = (bits >> count) & bits.Like(1);
  return (bits + odd + ((1 << (count - 1)) - 1)) >> count;
}

Val F16Bits(Val value) {
  const Val magnitude = Abs(value);
  const Val normal =
      AtMost(RoundOff((magnitude * 0x1p-112).Reinterpret(), 13), value.Reinterpret().Like(0x7c00));
  // Beside 0.5, the last place of an f32 is worth that of a subnormal f16.
  const Val subnormal = (magnitude + 0.5).Reinterpret() - 0x3f000000;
  const Val finite = Select(Less(magnitude, 0x1p-14), subnormal, normal);
  const Val sign = (value.Reinterpret() >> 31) << 15;
  return Select(IsNan(value), finite.Like(0x7e00), finite) | sign;
}

}  // namespace

Val WidenHalf(Val bits, ElementType type, const Target& target) {
  auto& builder = bits.builder();
  if (type == ElementType::kF16 && target.converts_f16()) {
    return bits.Convert<arith::BitcastOp>(builder.getF16Type())
        .Convert<arith::ExtFOp>(builder.getF32Type());
  }
  const Val wide = bits.Convert<arith::ExtUIOp>(builder.getI32Type());
  if (type == ElementType::kBF16) return (wide << 16).Reinterpret();
  const Val magnitude = wide & wide.Like(0x7fff);
  const Val shifted = magnitude << 13;
  const Val finite = (shifted.Reinterpret() * 0x1p112).Reinterpret();
  const Val special = shifted | shifted.Like(0x7f800000);
  const Val sign = (wide >> 15) << 31;
  return (Select(Less(magnitude, 0x7c00), finite, special) | sign).Reinterpret();
}

Val NarrowToHalf(Val value, ElementType type, const Target& target) {
  auto& builder = value.builder();
  if (type == ElementType::kBF16) {
    const Val rounded = RoundOff(value.Reinterpret(), 16);
    const Val nan = IsNan(value);
    return Select(nan, rounded.Like(0x7fc0), rounded)
        .Convert<arith::TruncIOp>(builder.getI16Type());
  }
  if (target.converts_f16()) {
    return value.Convert<arith::TruncFOp>(builder.getF16Type()).Reinterpret();
  }
  return F16Bits(value).Convert<arith::TruncIOp>(builder.getI16Type());
}

}  // namespace ingot::cpu
