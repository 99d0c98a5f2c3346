#include "compiler/codegen/cpu/language/halves.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot::cpu {
namespace {

namespace arith = mlir::arith;

constexpr llvm::StringLiteral kWidened = "widened";

// Drops the low `count` bits, rounding to nearest and ties to even.
Val RoundOff(Val bits, int count) {
  const Val odd = (bits >> count) & bits.Like(1);
  return (bits + odd + ((1 << (count - 1)) - 1)) >> count;
}

// The bits of the bf16 that `value` is, if it comes straight from WidenHalf.
Val WidenedFrom(Val value) {
  auto bitcast = value.value().getDefiningOp<arith::BitcastOp>();
  auto shift = bitcast ? bitcast.getIn().getDefiningOp<arith::ShLIOp>() : arith::ShLIOp();
  auto wide = shift && shift->hasAttr(kWidened) ? shift.getLhs().getDefiningOp<arith::ExtUIOp>()
                                                : arith::ExtUIOp();
  return wide ? Val(&value.builder(), wide.getIn()) : Val();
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
  if (type == ElementType::kBF16) {
    const Val shifted = wide << 16;
    shifted.value().getDefiningOp()->setAttr(kWidened, builder.getUnitAttr());
    return shifted.Reinterpret();
  }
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
    if (const Val bits = WidenedFrom(value)) return bits;
    if (target.bf16 && value.lanes() == target.Lanes()) {
      const Val narrow = CallIntrinsic("llvm.x86.avx512bf16.cvtneps2bf16.512",
                                       value.TypeWith(builder.getBF16Type()), {value});
      return narrow.Convert<arith::BitcastOp>(builder.getI16Type());
    }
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
