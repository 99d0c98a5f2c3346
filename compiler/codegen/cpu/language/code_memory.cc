// Addresses, loads and stores.

#include <format>

#include "compiler/codegen/cpu/language/code.h"
#include "compiler/codegen/cpu/language/halves.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace ingot::cpu {

namespace LLVM = mlir::LLVM;  // NOLINT(readability-identifier-naming)

mlir::Type Code::MemoryType(ElementType type) {
  if (IsFloat(type) && ComputeType(type) == type) return RegisterType(type);
  return builder_.getIntegerType(8 * ByteSize(type));
}

Val Code::FromMemory(Val stored, ElementType type) {
  if (type == ElementType::kBool) return ~Equal(stored, stored.Like(0));
  return ComputeType(type) == type ? stored : WidenHalf(stored, type, target_);
}

Val Code::ToMemory(Val value, ElementType type) {
  if (type == ElementType::kBool) return value.Convert<mlir::arith::ExtUIOp>(MemoryType(type));
  return ComputeType(type) == type ? value : NarrowToHalf(value, type, target_);
}

Val Code::Bitcast(Val value, ElementType from, ElementType to) {
  return FromMemory(ToMemory(value, from).Convert<mlir::arith::BitcastOp>(MemoryType(to)), to);
}

Address Code::At(Address base, const Dim& offset) {
  // The constant goes last and apart, so that neighbouring addresses share a register.
  for (const Dim& part : {offset - offset.offset(), Dim(offset.offset())}) {
    if (part == 0) continue;
    const Val index = Evaluate(part);
    const Val widest = index.lanes() > 1 ? index : base.pointer;
    base.pointer = Wrap(builder_
                            .create<LLVM::GEPOp>(widest.TypeWith(base.pointer.element()),
                                                 MemoryType(base.type), base.pointer.value(),
                                                 mlir::ValueRange(index.value()))
                            .getResult());
  }
  return base;
}

Val Code::Load(Address address, int64_t lanes, Val mask) {
  const mlir::Value pointer = address.pointer.value();
  const auto alignment = static_cast<uint32_t>(ByteSize(address.type));
  const bool gathers = address.pointer.lanes() > 1;
  mlir::Type type = MemoryType(address.type);
  if (lanes > 1) type = mlir::VectorType::get(lanes, type);
  if (!mask && !gathers) {
    return FromMemory(Wrap(builder_.create<LLVM::LoadOp>(type, pointer, alignment).getResult()),
                      address.type);
  }
  const mlir::Value active = (mask ? mask : Integer(1, ElementType::kBool)).Spread(lanes).value();
  const mlir::Value zeros = builder_.create<LLVM::ZeroOp>(type);
  const mlir::Value loaded =
      gathers ? builder_.create<LLVM::masked_gather>(type, pointer, active, zeros, alignment)
                    .getResult()
              : builder_.create<LLVM::MaskedLoadOp>(type, pointer, active, zeros, alignment)
                    .getResult();
  return FromMemory(Wrap(loaded), address.type);
}

Val Code::LoadInvariant(Address address, int64_t lanes) {
  mlir::Type type = MemoryType(address.type);
  if (lanes > 1) type = mlir::VectorType::get(lanes, type);
  auto load = builder_.create<LLVM::LoadOp>(type, address.pointer.value(), ByteSize(address.type));
  load.setInvariant(true);
  return FromMemory(Wrap(load.getResult()), address.type);
}

void Code::Store(Address address, Val value, Val mask) {
  const mlir::Value pointer = address.pointer.value();
  const auto alignment = static_cast<uint32_t>(ByteSize(address.type));
  const mlir::Value stored = ToMemory(value, address.type).value();
  if (address.pointer.lanes() > 1) {
    const Val active = (mask ? mask : Integer(1, ElementType::kBool)).Spread(value.lanes());
    builder_.create<LLVM::masked_scatter>(stored, pointer, active.value(), alignment);
  } else if (mask) {
    builder_.create<LLVM::MaskedStoreOp>(stored, pointer, mask.value(), alignment);
  } else {
    builder_.create<LLVM::StoreOp>(stored, pointer, alignment);
  }
}

void Code::Prefetch(Address address) {
  constexpr uint32_t kRead = 0;
  constexpr uint32_t kSecondLevel = 2;
  constexpr uint32_t kData = 1;
  builder_.create<LLVM::Prefetch>(address.pointer.value(), kRead, kSecondLevel, kData);
}

void Code::StorePastCaches(Address address, Val value) {
  builder_.create<LLVM::StoreOp>(ToMemory(value, address.type).value(), address.pointer.value(),
                                 std::min(value.lanes() * ByteSize(address.type), kCacheLine),
                                 /*isVolatile=*/false,
                                 /*isNonTemporal=*/true);
}

void Code::FenceStores() {
  builder_.create<LLVM::CallIntrinsicOp>(builder_.getStringAttr("llvm.x86.sse.sfence"),
                                         mlir::ValueRange());
}

Val Code::AsInteger(Address address) {
  return Wrap(builder_.create<LLVM::PtrToIntOp>(builder_.getI64Type(), address.pointer.value())
                  .getResult());
}

Address Code::Zeros(int64_t count, ElementType type) {
  const int64_t bytes = count * ByteSize(type);
  return Constant(std::format("zeros{}", bytes), std::string(bytes, '\0'), type);
}

Address Code::Constant(const std::string& name, const std::string& bytes, ElementType type) {
  auto global = module_.lookupSymbol<LLVM::GlobalOp>(name);
  if (!global) {
    const auto array = LLVM::LLVMArrayType::get(builder_.getI8Type(), bytes.size());
    global = mlir::OpBuilder::atBlockBegin(module_.getBody())
                 .create<LLVM::GlobalOp>(module_.getLoc(), array, /*isConstant=*/true,
                                         LLVM::Linkage::Private, name,
                                         builder_.getStringAttr(bytes), /*alignment=*/64);
  }
  return {Wrap(builder_.create<LLVM::AddressOfOp>(global).getResult()), type};
}

}  // namespace ingot::cpu
