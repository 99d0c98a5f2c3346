#include "compiler/codegen/cpu/language/words.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace ingot::cpu {
namespace {

using enum ElementType;

Val Call(llvm::StringRef intrinsic, Val like, llvm::ArrayRef<mlir::Value> arguments) {
  auto& builder = like.builder();
  auto call = builder.create<mlir::LLVM::CallIntrinsicOp>(
      like.value().getType(), builder.getStringAttr(intrinsic), arguments);
  return {&builder, call.getResult(0)};
}

mlir::Value Halves(Val words, mlir::Type half) {
  return words.builder().create<mlir::LLVM::BitcastOp>(
      mlir::VectorType::get(2 * words.lanes(), half), words.value());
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
                {sums.value(), Halves(right, half), Halves(left, half)});
  }
  if (type != kBF16 && target.vnni) {
    return Call(type == kU8 ? "llvm.x86.avx512.vpdpbusd.512" : "llvm.x86.avx512.vpdpwssd.512", sums,
                {sums.value(), left.value(), right.value()});
  }
  if (type == kI16 && !target.is_arm()) {
    const char* intrinsic = target.level == CpuLevel::kV4   ? "llvm.x86.avx512.pmaddw.d.512"
                            : target.level == CpuLevel::kV3 ? "llvm.x86.avx2.pmadd.wd"
                                                            : "llvm.x86.sse2.pmadd.wd";
    const mlir::Type half = builder.getI16Type();
    return sums + Call(intrinsic, sums, {Halves(left, half), Halves(right, half)});
  }
  for (int part = 0; part < 4 / ByteSize(type); ++part) {
    const Val factor = Part(left, part, type);
    sums = MultiplyAdd(factor, Part(right, part, type == kU8 ? kI8 : type), sums);
  }
  return sums;
}

Val CenterNibbles(Val words, double zero) {
  auto& builder = words.builder();
  const auto numbers = llvm::map_to_vector(llvm::seq(16), [&](int nibble) {
    return static_cast<float>(nibble) - static_cast<float>(zero);
  });
  const Val table(&builder,
                  builder.create<mlir::arith::ConstantOp>(builder.getF32VectorAttr(numbers)));
  return Call("llvm.x86.avx512.permvar.sf.512", table, {table.value(), words.value()});
}

}  // namespace ingot::cpu
