// A scalar or a vector in the kernel that is being emitted. Arithmetic on one emits code.

#ifndef INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_VAL_H_
#define INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_VAL_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "mlir/IR/Builders.h"

namespace ingot::cpu {

// Where a scalar meets a vector it is repeated in every lane. Integers are taken as signed.
class Val {
 public:
  Val() = default;
  Val(mlir::ImplicitLocOpBuilder* builder, mlir::Value value) : builder_(builder), value_(value) {}

  explicit operator bool() const { return static_cast<bool>(value_); }
  mlir::Value value() const { return value_; }
  mlir::ImplicitLocOpBuilder& builder() const { return *builder_; }

  // 1 for a scalar.
  int64_t lanes() const;
  mlir::Type element() const;
  bool is_float() const { return mlir::isa<mlir::FloatType>(element()); }
  // `element` in as many lanes as this has.
  mlir::Type TypeWith(mlir::Type element) const;

  // A scalar of this element type.
  Val Like(double number) const;
  Val Spread(int64_t lanes) const;
  // The same bits, as integers if these are floats, and otherwise as f32.
  Val Reinterpret() const;

  // Emits Op(this, others...), with scalars spread as needed.
  template <typename Op, typename... Vals>
  Val Apply(Vals... others) const {
    const int64_t count = std::max({lanes(), others.lanes()...});
    // A braced list runs left to right, which keeps the order of the emitted code defined.
    const std::array operands{Spread(count).value(), others.Spread(count).value()...};
    return std::apply(
        [&](auto... values) { return Val(builder_, builder_->create<Op>(values...)); }, operands);
  }
  // Emits the conversion Op to `element`.
  template <typename Op>
  Val Convert(mlir::Type element) const {
    return {builder_, builder_->create<Op>(TypeWith(element), value_)};
  }

 private:
  mlir::ImplicitLocOpBuilder* builder_ = nullptr;
  mlir::Value value_;
};

Val operator+(Val a, Val b);
Val operator-(Val a, Val b);
Val operator*(Val a, Val b);
Val operator/(Val a, Val b);
Val operator-(Val a);
Val operator&(Val a, Val b);
Val operator|(Val a, Val b);
Val operator^(Val a, Val b);
Val operator~(Val a);
Val operator<<(Val a, int bits);
Val operator>>(Val a, int bits);  // Fills with zeros.

inline Val operator+(Val a, double b) { return a + a.Like(b); }
inline Val operator-(Val a, double b) { return a - a.Like(b); }
inline Val operator-(double a, Val b) { return b.Like(a) - b; }
inline Val operator*(Val a, double b) { return a * a.Like(b); }
inline Val operator/(double a, Val b) { return b.Like(a) / b; }

// False if either side is NaN.
Val Equal(Val a, Val b);
Val Less(Val a, Val b, bool is_signed = true);
Val LessEqual(Val a, Val b, bool is_signed = true);
inline Val Less(Val a, double b) { return Less(a, a.Like(b)); }
inline Val IsNan(Val a) { return ~Equal(a, a); }

Val Select(Val condition, Val a, Val b);
// One instruction each. They give `a` if either side is NaN.
inline Val AtLeast(Val a, Val b) { return Select(Less(a, b), b, a); }
inline Val AtMost(Val a, Val b) { return Select(Less(b, a), b, a); }

// a * b + c, fused where the processor can.
Val MultiplyAdd(Val a, Val b, Val c);
// The same if `product` has just been multiplied from floats, and otherwise null.
Val FuseProduct(Val product, Val addend);
Val Abs(Val a);
Val Sqrt(Val a);

Val CallIntrinsic(llvm::StringRef name, mlir::Type result, llvm::ArrayRef<Val> arguments);
// The same bits as lanes of `element`, of which there may be more or fewer.
Val Regrouped(Val vector, mlir::Type element);
// The lanes that `picks` numbers, of `a` followed by `b`.
Val Shuffle(Val a, Val b, llvm::ArrayRef<int64_t> picks);
// Whether any lane of a mask is set.
Val Any(Val mask);
// Each of these gives an i64: the lanes of a mask as bits, how many are set, and the number of the
// lowest bit that is set.
Val BitsOf(Val mask);
Val CountSet(Val mask);
Val LowestSetBit(Val bits);
// Combines all lanes into a scalar, pairwise.
Val FoldLanes(Val vector, llvm::function_ref<Val(Val, Val)> combine);
// Of a square matrix whose rows are vectors.
std::vector<Val> Transposed(std::vector<Val> rows);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_VAL_H_
