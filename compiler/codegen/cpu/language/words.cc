#include "compiler/codegen/cpu/language/words.h"

#include "compiler/codegen/cpu/language/halves.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace ingot::cpu {
namespace {

using enum ElementType;

Val Call(llvm::StringRef intrinsic, Val like, llvm::ArrayRef<Val> arguments) {
  return CallIntrinsic(intrinsic, like.value().getType(), arguments);
}

// Of three intrinsics, the one for the target's vectors.
const char* ForLevel(const Target& target, const char* v4, const char* v3, const char* v2) {
  return target.level == CpuLevel::kV4 ? v4 : target.level == CpuLevel::kV3 ? v3 : v2;
}

// Part number `part` of each word, widened.
Val Part(Val words, int part, ElementType type) {
  const int bits = static_cast<int>(8 * ByteSize(type));
  const Val on_top = words << (32 - bits - part * bits);
  if (type == kBF16) return ((on_top >> bits) << bits).Reinterpret();
  if (type == kU8) return on_top >> (32 - bits);
  return on_top.Apply<mlir::arith::ShRSIOp>(words.Like(32 - bits));
}

}  // namespace

Val MultiplyAddWords(Val left, Val right, Val sums, ElementType type, const Target& target) {
  auto& builder = sums.builder();
  if (type == kBF16 && target.bf16) {
    const mlir::Type half = builder.getBF16Type();
    return Call("llvm.x86.avx512bf16.dpbf16ps.512", sums,
                {sums, Regrouped(right, half), Regrouped(left, half)});
  }
  if (type != kBF16 && target.vnni) {
    return Call(type == kU8 ? "llvm.x86.avx512.vpdpbusd.512" : "llvm.x86.avx512.vpdpwssd.512", sums,
                {sums, left, right});
  }
  if (type == kI16 && !target.is_arm()) {
    const char* intrinsic = ForLevel(target, "llvm.x86.avx512.pmaddw.d.512",
                                     "llvm.x86.avx2.pmadd.wd", "llvm.x86.sse2.pmadd.wd");
    const mlir::Type half = builder.getI16Type();
    return sums + Call(intrinsic, sums, {Regrouped(left, half), Regrouped(right, half)});
  }
  for (int part = 0; part < 4 / ByteSize(type); ++part) {
    const Val factor = Part(left, part, type);
    sums = MultiplyAdd(factor, Part(right, part, type == kU8 ? kI8 : type), sums);
  }
  return sums;
}

Val MultiplyAddCodes(llvm::ArrayRef<Val> codes, llvm::ArrayRef<Val> bytes, Val sums, int64_t bits,
                     const Target& target) {
  if (target.vnni || target.is_arm() || bits == 8) {
    for (const auto [left, right] : llvm::zip(codes, bytes))
      sums = MultiplyAddWords(left, right, sums, kU8, target);
    return sums;
  }
  auto& builder = sums.builder();
  const char* intrinsic = ForLevel(target, "llvm.x86.avx512.pmaddubs.w.512",
                                   "llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.ssse3.pmadd.ub.sw.128");
  const Val like = Regrouped(sums, builder.getI16Type());
  Val pairs;
  for (const auto [left, right] : llvm::zip(codes, bytes)) {
    const Val more =
        Call(intrinsic, like,
             {Regrouped(left, builder.getI8Type()), Regrouped(right, builder.getI8Type())});
    pairs = pairs ? pairs + more : more;
  }
  const Val ones = sums.Like(0x10001).Spread(sums.lanes());
  return MultiplyAddWords(Regrouped(pairs, sums.element()), ones, sums, kI16, target);
}

Val PairUp(Val low, Val high, const Target& target) {
  const Val both = Shuffle(NarrowToHalf(low, kBF16, target), NarrowToHalf(high, kBF16, target),
                           llvm::to_vector(llvm::seq(2 * low.lanes())));
  return Regrouped(both, low.builder().getI32Type());
}

Val Interleave(Val low, Val high, const Target& target) {
  const auto wide = [&](Val value) {
    return NarrowToHalf(value, kBF16, target)
        .Convert<mlir::arith::ExtUIOp>(low.builder().getI32Type());
  };
  return wide(low) | (wide(high) << 16);
}

Val CenterNibbles(Val words, double zero) {
  auto& builder = words.builder();
  const auto numbers = llvm::map_to_vector(llvm::seq(16), [&](int nibble) {
    return static_cast<float>(nibble) - static_cast<float>(zero);
  });
  const Val table(&builder,
                  builder.create<mlir::arith::ConstantOp>(builder.getF32VectorAttr(numbers)));
  return Call("llvm.x86.avx512.permvar.sf.512", table, {table, words});
}

}  // namespace ingot::cpu
