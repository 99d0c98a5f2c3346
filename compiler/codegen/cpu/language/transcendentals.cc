// The coefficients are minimax fits, by Lawson's iteration, on the intervals that the comments
// give.

#include "compiler/codegen/cpu/language/transcendentals.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot::cpu {
namespace {

using std::numbers::ln2, std::numbers::log2e, std::numbers::pi, std::numbers::sqrt2;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Adding this rounds to an integer, which the low bits then hold with the bias of an exponent.
constexpr double kRounder = 0x1.8p23 + 127;
// The first part of ln 2 is short enough to multiply by an exponent exactly.
constexpr double kLn2High = 0x1.62ep-1;
constexpr double kLn2Low = ln2 - kLn2High;

// The highest power comes first.
Val Polynomial(Val x, std::initializer_list<double> coefficients) {
  Val sum;
  for (const double coefficient : coefficients) {
    sum = sum ? MultiplyAdd(sum, x, x.Like(coefficient)) : x.Like(coefficient);
  }
  return sum;
}

// 2^n, from n + kRounder. It is 0 for n = -127.
Val PowerOfTwo(Val rounded) { return (rounded.Reinterpret() << 23).Reinterpret(); }

// exp(x) / 2^n, for n the integer nearest to x / ln 2.
Val ExpRemainder(Val x, Val n) {
  const Val coarse = MultiplyAdd(n, x.Like(-kLn2High), x);
  return Polynomial(MultiplyAdd(n, x.Like(-kLn2Low), coarse),
                    {0.00138133764, 0.00836942345, 0.0416684523, 0.166665152, 0.49999994, 1, 1});
}

// 2^x, for x <= 0.
Val Exp2OfNonPositive(Val x) {
  x = AtLeast(x, x.Like(-127));
  const Val rounded = x + kRounder;
  const Val fraction =
      Polynomial(x - (rounded - kRounder),  // On [-0.5, 0.5].
                 {0.00132647716, 0.00967151392, 0.0555073358, 0.240222424, 0.693147004, 1});
  return fraction * PowerOfTwo(rounded);
}

// The chance that a normal variable exceeds t >= 0. The polynomial is its base-2 logarithm on
// [0, 6.5], and keeps falling beyond.
Val NormalTail(Val t) {
  return Exp2OfNonPositive(
      Polynomial(t, {-2.3349487e-06, 3.37378115e-05, -0.000161293807, -0.000191703628,
                     0.00712686544, -0.0525336117, -0.459198296, -1.151106, -1}));
}

Val WithSignOf(Val x, Val magnitude) { return Select(Less(x, 0), -magnitude, magnitude); }

}  // namespace

Val Exp(Val x) {
  x = AtLeast(x, x.Like(-105));
  x = AtMost(x, x.Like(89));
  const Val n = Polynomial(x, {log2e, kRounder}) - kRounder;
  // 2^n may be out of range when the result is not, so it comes in two factors.
  const Val half = Polynomial(n, {0.5, kRounder});
  const Val rest = n - (half - kRounder) + kRounder;
  const Val remainder = ExpRemainder(x, n);
  const Val scaled = remainder * PowerOfTwo(half);
  return scaled * PowerOfTwo(rest);
}

Val ExpByScaling(Val x) {
  constexpr double kCurrentRounding = 4;
  x = AtLeast(x, x.Like(-105));
  x = AtMost(x, x.Like(89));
  const Val n = Polynomial(x, {log2e, kRounder}) - kRounder;
  const Val remainder = ExpRemainder(x, n);
  const Val rounding = x.Reinterpret().Like(kCurrentRounding);
  const Val all = rounding.Like(-1).Convert<mlir::arith::TruncIOp>(x.builder().getI16Type());
  return CallIntrinsic("llvm.x86.avx512.mask.scalef.ps.512", x.value().getType(),
                       {remainder, n, remainder, all, rounding});
}

Val ExpOfNonPositive(Val x) {
  x = AtLeast(x, x.Like(-88));
  const Val rounded = Polynomial(x, {log2e, kRounder});
  const Val remainder = ExpRemainder(x, rounded - kRounder);
  return remainder * PowerOfTwo(rounded);
}

Val Log(Val x) {
  // x = 2^n * (1 + f), with 1 + f in [sqrt(1/2), sqrt(2)).
  constexpr double kRootOfHalfBits = 0x3f3504f3;
  const Val subnormal = Less(x, 0x1p-126);
  const Val bits = Select(subnormal, x * 0x1p23, x).Reinterpret();
  const Val exponent = (bits - kRootOfHalfBits).Apply<mlir::arith::ShRSIOp>(bits.Like(23));
  const Val f = (bits - (exponent << 23)).Reinterpret() - 1;
  Val n = exponent.Convert<mlir::arith::SIToFPOp>(x.element());
  n = Select(subnormal, n - 23, n);

  const Val series = Polynomial(f, {-0.0785961598, 0.128816545, -0.13128756, 0.141811907,
                                    -0.166245535, 0.200022861, -0.250008106, 0.333333164, -0.5});
  Val log = MultiplyAdd(series * f, f, f);
  log = MultiplyAdd(n, x.Like(kLn2Low), log);
  log = MultiplyAdd(n, x.Like(kLn2High), log);
  log = Select(Less(x, kInfinity), log, x);
  log = Select(Equal(x, x.Like(0)), x.Like(-kInfinity), log);
  return Select(Less(x, 0), x.Like(std::nan("")), log);
}

Val Tanh(Val x) {
  const Val square = x * x;
  const Val series =
      Polynomial(square, {-0.00628247065, 0.0210777558, -0.0538538583, 0.133326024, -0.333333194});
  const Val near_zero = MultiplyAdd(series * square, x, x);  // On [-0.55, 0.55].
  const Val e = ExpOfNonPositive(Abs(x) * -2);
  const Val far = WithSignOf(x, (1 - e) / (e + 1));
  return Select(Less(Abs(x), 0.55), near_zero, far);
}

Val Sigmoid(Val x) {
  const Val e = ExpOfNonPositive(-Abs(x));
  return Select(Less(x, 0), e, x.Like(1)) / (e + 1);
}

Val Erf(Val x) {
  const Val near_zero =
      x * Polynomial(x * x, {7.88912294e-05, -0.000802084222, 0.00518953567, -0.0268544443,
                             0.112836003, -0.37612626, 1.12837911});  // On [-1, 1].
  const Val far = WithSignOf(x, Polynomial(NormalTail(Abs(x) * sqrt2), {-2, 1}));
  return Select(Less(Abs(x), 1), near_zero, far);
}

Val Gelu(Val x) {
  const Val tail = NormalTail(Abs(x));
  return x * Select(Less(x, 0), tail, 1 - tail);
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
Val GeluTanh(Val x) {
  const double slope = -2 * std::sqrt(2 / pi) * log2e;
  const Val e = Exp2OfNonPositive(Abs(x) * Polynomial(x * x, {slope * 0.044715, slope}));
  return Select(Less(x, 0), x * e, x) / (e + 1);
}

}  // namespace ingot::cpu
