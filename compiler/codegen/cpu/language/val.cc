#include "compiler/codegen/cpu/language/val.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace ingot::cpu {
namespace {

namespace arith = mlir::arith;
using FloatTest = arith::CmpFPredicate;
using IntegerTest = arith::CmpIPredicate;

template <typename FloatOp, typename IntegerOp>
Val Arithmetic(Val a, Val b) {
  return a.is_float() ? a.Apply<FloatOp>(b) : a.Apply<IntegerOp>(b);
}

Val Test(Val a, Val b, FloatTest of_floats, IntegerTest of_integers) {
  auto& builder = a.builder();
  const mlir::Value lhs = a.Spread(b.lanes()).value();
  const mlir::Value rhs = b.Spread(a.lanes()).value();
  if (a.is_float()) return {&builder, builder.create<arith::CmpFOp>(of_floats, lhs, rhs)};
  return {&builder, builder.create<arith::CmpIOp>(of_integers, lhs, rhs)};
}

// Lane i of the result is lane source(i) of a's and b's lanes together.
Val Shuffle(Val a, Val b, int64_t lanes, llvm::function_ref<int64_t(int64_t)> source) {
  const auto mask = llvm::map_to_vector(llvm::seq(lanes), source);
  return {&a.builder(), a.builder().create<mlir::vector::ShuffleOp>(a.value(), b.value(), mask)};
}

}  // namespace

int64_t Val::lanes() const {
  const auto vector = mlir::dyn_cast<mlir::VectorType>(value_.getType());
  return vector ? vector.getNumElements() : 1;
}

mlir::Type Val::element() const { return mlir::getElementTypeOrSelf(value_); }

mlir::Type Val::TypeWith(mlir::Type element) const {
  return lanes() == 1 ? element : mlir::VectorType::get(lanes(), element);
}

Val Val::Like(double number) const {
  mlir::TypedAttr constant;
  if (is_float()) {
    constant = builder_->getFloatAttr(element(), number);
  } else {
    const llvm::APInt bits(64, static_cast<int64_t>(number), /*isSigned=*/true);
    constant = builder_->getIntegerAttr(element(), bits.trunc(element().getIntOrFloatBitWidth()));
  }
  return {builder_, builder_->create<arith::ConstantOp>(constant)};
}

Val Val::Spread(int64_t lanes) const {
  if (lanes <= this->lanes()) return *this;
  return {builder_, builder_->create<mlir::vector::BroadcastOp>(
                        mlir::VectorType::get(lanes, element()), value_)};
}

Val Val::Reinterpret() const {
  if (!is_float()) return Convert<arith::BitcastOp>(builder_->getF32Type());
  return Convert<arith::BitcastOp>(builder_->getIntegerType(element().getIntOrFloatBitWidth()));
}

Val operator+(Val a, Val b) { return Arithmetic<arith::AddFOp, arith::AddIOp>(a, b); }
Val operator-(Val a, Val b) { return Arithmetic<arith::SubFOp, arith::SubIOp>(a, b); }
Val operator*(Val a, Val b) { return Arithmetic<arith::MulFOp, arith::MulIOp>(a, b); }
Val operator/(Val a, Val b) { return Arithmetic<arith::DivFOp, arith::DivSIOp>(a, b); }
Val operator-(Val a) { return a.is_float() ? a.Apply<arith::NegFOp>() : 0 - a; }
Val operator&(Val a, Val b) { return a.Apply<arith::AndIOp>(b); }
Val operator|(Val a, Val b) { return a.Apply<arith::OrIOp>(b); }
Val operator^(Val a, Val b) { return a.Apply<arith::XOrIOp>(b); }
Val operator~(Val a) { return a ^ a.Like(-1); }
Val operator<<(Val a, int bits) { return a.Apply<arith::ShLIOp>(a.Like(bits)); }
Val operator>>(Val a, int bits) { return a.Apply<arith::ShRUIOp>(a.Like(bits)); }

Val Equal(Val a, Val b) { return Test(a, b, FloatTest::OEQ, IntegerTest::eq); }

Val Less(Val a, Val b, bool is_signed) {
  return Test(a, b, FloatTest::OLT, is_signed ? IntegerTest::slt : IntegerTest::ult);
}

Val LessEqual(Val a, Val b, bool is_signed) {
  return Test(a, b, FloatTest::OLE, is_signed ? IntegerTest::sle : IntegerTest::ule);
}

Val Select(Val condition, Val a, Val b) { return condition.Apply<arith::SelectOp>(a, b); }

Val MultiplyAdd(Val a, Val b, Val c) {
  return a.is_float() ? a.Apply<mlir::LLVM::FMulAddOp>(b, c) : a * b + c;
}

Val FuseProduct(Val product, Val addend) {
  auto factors = product.value().getDefiningOp<arith::MulFOp>();
  if (!factors) return {};
  return MultiplyAdd({&product.builder(), factors.getLhs()}, {&product.builder(), factors.getRhs()},
                     addend);
}

Val Abs(Val a) { return a.is_float() ? a.Apply<mlir::math::AbsFOp>() : Select(Less(a, 0), -a, a); }
Val Sqrt(Val a) { return a.Apply<mlir::math::SqrtOp>(); }

Val CallIntrinsic(llvm::StringRef name, mlir::Type result, llvm::ArrayRef<Val> arguments) {
  auto& builder = arguments.front().builder();
  auto call = builder.create<mlir::LLVM::CallIntrinsicOp>(
      result, builder.getStringAttr(name),
      llvm::map_to_vector(arguments, std::mem_fn(&Val::value)));
  return {&builder, call.getResult(0)};
}

Val Regrouped(Val vector, mlir::Type element) {
  const int64_t lanes =
      vector.lanes() * vector.element().getIntOrFloatBitWidth() / element.getIntOrFloatBitWidth();
  auto& builder = vector.builder();
  return {&builder, builder.create<mlir::LLVM::BitcastOp>(mlir::VectorType::get(lanes, element),
                                                          vector.value())};
}

Val Shuffle(Val a, Val b, llvm::ArrayRef<int64_t> picks) {
  return {&a.builder(), a.builder().create<mlir::vector::ShuffleOp>(a.value(), b.value(), picks)};
}

Val Any(Val mask) {
  if (mask.lanes() == 1) return mask;
  auto& builder = mask.builder();
  return {&builder,
          builder.create<mlir::vector::ReductionOp>(mlir::vector::CombiningKind::OR, mask.value())};
}

Val BitsOf(Val mask) {
  auto& builder = mask.builder();
  const Val bits(&builder, builder.create<mlir::LLVM::BitcastOp>(
                               builder.getIntegerType(mask.lanes()), mask.value()));
  return bits.Convert<arith::ExtUIOp>(builder.getI64Type());
}

Val CountSet(Val mask) { return BitsOf(mask).Apply<mlir::math::CtPopOp>(); }
Val LowestSetBit(Val bits) { return bits.Apply<mlir::math::CountTrailingZerosOp>(); }

Val FoldLanes(Val vector, llvm::function_ref<Val(Val, Val)> combine) {
  if (vector.lanes() == 1) return vector;
  while (vector.lanes() > 2) {
    const int64_t half = vector.lanes() / 2;
    const Val low = Shuffle(vector, vector, half, [](int64_t i) { return i; });
    vector = combine(low, Shuffle(vector, vector, half, [&](int64_t i) { return half + i; }));
  }
  const auto lane = [&](int64_t i) {
    return Val(&vector.builder(),
               vector.builder().create<mlir::vector::ExtractOp>(vector.value(), i));
  };
  const Val first = lane(0);
  return combine(first, lane(1));
}

// Each round swaps one bit of the row's number with the same bit of the lane's.
std::vector<Val> Transposed(std::vector<Val> rows) {
  const int64_t count = std::ssize(rows);
  for (int64_t bit = 1; bit < count; bit *= 2) {
    for (int64_t row = 0; row < count; ++row) {
      if ((row & bit) != 0) continue;
      const Val a = rows[row];
      const Val b = rows[row + bit];
      rows[row] =
          Shuffle(a, b, count, [&](int64_t i) { return (i & bit) != 0 ? count + i - bit : i; });
      rows[row + bit] =
          Shuffle(a, b, count, [&](int64_t i) { return (i & bit) != 0 ? count + i : i + bit; });
    }
  }
  return rows;
}

}  // namespace ingot::cpu
