#include "compiler/codegen/cpu/language/amx.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace ingot::cpu::amx {
namespace {

constexpr int64_t kWordBytes = 4;
constexpr int64_t kFirstLeft = 4;
constexpr int64_t kFirstRight = 6;
constexpr int64_t kRegisters = 8;

int64_t SumsAt(int64_t down, int64_t across) { return 2 * down + across; }

void Call(Code& code, const std::string& name, std::initializer_list<int64_t> registers,
          llvm::ArrayRef<mlir::Value> others = {}) {
  auto arguments = llvm::map_to_vector(
      registers, [&](int64_t number) { return code.Integer(number, ElementType::kI8).value(); });
  llvm::append_range(arguments, others);
  auto& builder = code.builder();
  builder.create<mlir::LLVM::CallIntrinsicOp>(builder.getStringAttr("llvm.x86." + name), arguments);
}

// A load or a store of the part of `matrix` that is `down` and `across` registers from its start.
void Move(Code& code, const std::string& name, int64_t number, const Matrix& matrix, int64_t down,
          int64_t across) {
  const Address start = code.At(matrix.start, kSide * (down * matrix.stride + across));
  Call(code, name, {number},
       {start.pointer.value(), code.Integer(matrix.stride * kWordBytes).value()});
}

}  // namespace

void Square::Zero(Code& code) const {
  for (int64_t i = 0; i < down * across; ++i) {
    Call(code, "tilezero", {SumsAt(i / across, i % across)});
  }
}

// Each load comes as late as it can: it waits for the last matmul that read its register.
void Square::Accumulate(Code& code, const Matrix& left, const Matrix& right,
                        ElementType type) const {
  for (int64_t row = 0; row < down; ++row) {
    Move(code, "tileloadd64", kFirstLeft + row, left, row, 0);
    for (int64_t column = 0; column < across; ++column) {
      if (row == 0) Move(code, "tileloadd64", kFirstRight + column, right, 0, column);
      Call(code, type == ElementType::kBF16 ? "tdpbf16ps" : "tdpbusd",
           {SumsAt(row, column), kFirstLeft + row, kFirstRight + column});
    }
  }
}

void Square::Store(Code& code, const Matrix& to) const {
  for (int64_t i = 0; i < down * across; ++i) {
    Move(code, "tilestored64", SumsAt(i / across, i % across), to, i / across, i % across);
  }
}

void Configure(Code& code, int64_t depth) {
  // The palette's number comes first. A row's bytes take 16 bits, and the number of rows 8.
  constexpr int64_t kRowBytesAt = 16;
  constexpr int64_t kRowsAt = 48;
  std::string shapes(kCacheLine, '\0');
  shapes[0] = 1;
  for (int64_t number = 0; number < kRegisters; ++number) {
    const bool is_right = number >= kFirstRight;
    const bool is_left = number >= kFirstLeft && !is_right;
    shapes[kRowBytesAt + 2 * number] = static_cast<char>((is_left ? depth : kSide) * kWordBytes);
    shapes[kRowsAt + number] = static_cast<char>(is_right ? depth : kSide);
  }
  Call(code, "ldtilecfg", {}, {code.Constant("shapes", shapes, ElementType::kU8).pointer.value()});
}

void Release(Code& code) { Call(code, "tilerelease", {}); }

}  // namespace ingot::cpu::amx
