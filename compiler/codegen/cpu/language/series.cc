#include "compiler/codegen/cpu/language/series.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace ingot::cpu {
namespace {

namespace arith = mlir::arith;
using std::numbers::log2e, std::numbers::pi, std::numbers::sqrt2;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Adding this rounds to an integer, which the low bits then hold.
constexpr double kRounder = 0x1.8p52;
constexpr int kMantissaBits = 52;
constexpr double kBias = 1023;
// Constants in parts, of which all but the last are short enough to multiply exactly.
constexpr std::array kLn2 = {0x1.62e42feep-1, 0x1.a39ef35793c76p-33};
constexpr std::array kHalfPi = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69};

// The sum of coefficient(k) * x^k, for k below `terms`.
Val Series(Val x, int terms, llvm::function_ref<double(int)> coefficient) {
  Val sum = x.Like(coefficient(terms - 1));
  for (int k = terms - 2; k >= 0; --k) sum = MultiplyAdd(sum, x, x.Like(coefficient(k)));
  return sum;
}

double InverseFactorial(int n) { return n == 0 ? 1 : InverseFactorial(n - 1) / n; }

// x - n * the sum of `parts`
Val Reduced(Val x, Val n, llvm::ArrayRef<double> parts) {
  for (const double part : parts) x = MultiplyAdd(n, x.Like(-part), x);
  return x;
}

Val NearestMultiple(Val x, double inverse) {
  return MultiplyAdd(x, x.Like(inverse), x.Like(kRounder)) - kRounder;
}

Val AsF64(Val bits) { return bits.Convert<arith::BitcastOp>(bits.builder().getF64Type()); }
Val Widened(Val x) { return x.Convert<arith::ExtFOp>(x.builder().getF64Type()); }
Val Narrowed(Val x) { return x.Convert<arith::TruncFOp>(x.builder().getF32Type()); }
Val WithSignOf(Val x, Val magnitude) { return magnitude.Apply<mlir::math::CopySignOp>(x); }

Val PowerOfTwo(Val n) { return AsF64((n + (kRounder + kBias)).Reinterpret() << kMantissaBits); }

// exp(x) / 2^n - 1, for n the integer nearest to x / ln 2.
Val ExpRemainder(Val x, Val n) {
  const Val r = Reduced(x, n, kLn2);
  const Val series = Series(r, 12, [](int k) { return InverseFactorial(k + 2); });
  return MultiplyAdd(series * r, r, r);
}

// sin(x + quarters * pi / 2)
Val Sine(Val x, int quarters, int terms) {
  const Val n = NearestMultiple(x, 2 / pi);
  const Val r = Reduced(x, n, kHalfPi);
  const Val falling = -(r * r);
  const Val odd = Series(falling, terms - 1, [](int k) { return InverseFactorial(2 * k + 3); });
  const Val sine = WithSignOf(r, MultiplyAdd(odd * falling, r, r));
  const Val cosine = Series(falling, terms + 1, [](int k) { return InverseFactorial(2 * k); });
  const Val quadrant = (n + (kRounder + quarters)).Reinterpret();
  const Val zero = quadrant.Like(0);
  const Val value = Select(Equal(quadrant & quadrant.Like(1), zero), sine, cosine);
  const Val opposite = -value;
  return Select(Equal(quadrant & quadrant.Like(2), zero), value, opposite);
}

Val Sine(Val x, int quarters) {
  return x.element().isF64() ? Sine(x, quarters, 9) : Narrowed(Sine(Widened(x), quarters, 5));
}

}  // namespace

Val ExpOfF64(Val x) {
  x = AtLeast(x, x.Like(-750));
  x = AtMost(x, x.Like(710));
  const Val n = NearestMultiple(x, log2e);
  // 2^n may be out of range when the result is not, so it comes in two factors.
  const Val half = NearestMultiple(n, 0.5);
  const Val remainder = ExpRemainder(x, n) + 1;
  const Val scaled = remainder * PowerOfTwo(half);
  return scaled * PowerOfTwo(n - half);
}

Val LogOfF64(Val x) {
  // x = 2^n * (1 + f), with 1 + f in [sqrt(1/2), sqrt(2)).
  const Val subnormal = Less(x, std::numeric_limits<double>::min());
  const Val bits = Select(subnormal, x * 0x1p52, x).Reinterpret();
  const Val above = bits - x.Like(sqrt2 / 2).Reinterpret();
  const Val exponent = above.Apply<arith::ShRSIOp>(bits.Like(kMantissaBits));
  const Val f = AsF64(bits - (exponent << kMantissaBits)) - 1;
  Val n = AsF64(exponent + x.Like(kRounder).Reinterpret()) - kRounder;
  n = Select(subnormal, n - kMantissaBits, n);

  // log(1 + f) is 2 atanh(s), and 2s is f - s * f.
  const Val s = f / (f + 2);
  const Val square = s * s;
  const Val tail = Series(square, 11, [](int k) { return 2.0 / (2 * k + 3); }) * square;
  Val log = MultiplyAdd(s, tail - f, f);
  for (const double part : llvm::reverse(kLn2)) log = MultiplyAdd(n, x.Like(part), log);
  log = Select(Less(x, kInfinity), log, x);
  const Val is_zero = Equal(x, x.Like(0));
  log = Select(is_zero, x.Like(-kInfinity), log);
  const Val is_negative = Less(x, 0);
  return Select(is_negative, x.Like(std::nan("")), log);
}

// With e = exp(-2|x|) - 1, which keeps its digits near 0.
Val TanhOfF64(Val x) {
  const Val least = x.Like(-80);
  const Val doubled = AtLeast(Abs(x) * -2, least);
  const Val n = NearestMultiple(doubled, log2e);
  const Val power = PowerOfTwo(n);
  const Val remainder = ExpRemainder(doubled, n);
  const Val e = MultiplyAdd(power, remainder, power - 1);
  return WithSignOf(x, e / (e + 2));
}

Val Sin(Val x) { return Sine(x, 0); }
Val Cos(Val x) { return Sine(x, 1); }

// The angle is measured from 0, pi/4 or pi/2, whichever is nearest.
Val AtanOfF32(Val x) {
  const Val size = Abs(x);
  const Val is_low = Less(size, sqrt2 - 1);
  const Val is_middle = Less(size, sqrt2 + 1);
  const auto choose = [&](const std::array<Val, 3>& values) {
    return Select(is_low, values[0], Select(is_middle, values[1], values[2]));
  };
  const Val rise = choose({size, size - 1, x.Like(-1)});
  const Val t = rise / choose({x.Like(1), size + 1, size});
  const Val falling = -(t * t);
  const Val series = Series(falling, 8, [](int k) { return 1.0 / (2 * k + 3); });
  const Val rest = MultiplyAdd(series * falling, t, t);
  return WithSignOf(x, choose({x.Like(0), x.Like(pi / 4), x.Like(pi / 2)}) + rest);
}

Val PowOfF32(Val base, Val exponent) {
  const Val log = LogOfF64(Widened(base));
  return Narrowed(ExpOfF64(log * Widened(exponent)));
}

}  // namespace ingot::cpu
