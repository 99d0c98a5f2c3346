// The scalar functions of `map`, each under its own name. Only Bitcast takes a half type.

#ifndef INGOT_DEVICE_FUNCTIONS
#define INGOT_DEVICE_FUNCTIONS

#define FUNCTION template <typename T> DEVICE

namespace ingot {

// Integers wrap, which C++ promises only of unsigned ones.
FUNCTION auto Wrapping(T a) {
  if constexpr (kIsFloat<T>) return a;
  else if constexpr (sizeof(T) == 8) return u64(a);
  else return u32(a);
}

template <typename To, typename T>
DEVICE To Cast(T a) {
  if constexpr (kIsFloat<T> && !kIsFloat<To> && !kSame<To, bool>) {
    constexpr To kHighest = To(~u64{0} >> (64 - 8 * sizeof(To) + kIsSigned<To>));
    constexpr To kLowest = To(~kHighest);
    if (a != a) return 0;
    if (a <= T(kLowest)) return kLowest;
    if (a >= T(kHighest)) return kHighest;
  }
  return To(a);
}

template <typename To, typename T>
DEVICE To Bitcast(T a) {
  To same;
  memcpy(&same, &a, sizeof same);
  return same;
}

FUNCTION T Neg(T a) { return T(-Wrapping(a)); }
FUNCTION T Sign(T a) { return a > T(0) ? T(1) : a < T(0) ? T(-1) : a; }
FUNCTION T Abs(T a) {
  if constexpr (kIsFloat<T>) return fabs(a);
  else return a < T(0) ? Neg(a) : a;
}
FUNCTION T Not(T a) { return T(~a); }
DEVICE bool Not(bool a) { return !a; }

FUNCTION T Floor(T a) { return floor(a); }
FUNCTION T Ceil(T a) { return ceil(a); }
FUNCTION T Round(T a) { return rint(a); }
FUNCTION T Sqrt(T a) { return sqrt(a); }
FUNCTION T Exp(T a) { return exp(a); }
FUNCTION T Log(T a) { return log(a); }
FUNCTION T Log1p(T a) { return log1p(a); }
FUNCTION T Sin(T a) { return sin(a); }
FUNCTION T Cos(T a) { return cos(a); }
FUNCTION T Atan(T a) { return atan(a); }
FUNCTION T Tanh(T a) { return tanh(a); }
FUNCTION T Erf(T a) { return erf(a); }
FUNCTION T Sigmoid(T a) { return 1 / (1 + exp(-a)); }
// erfc keeps the digits of the lower tail, but is too slow for f32 to run at the speed of memory.
DEVICE f32 Gelu(f32 a) { return 0.5f * a * (1 + erf(a * 0.70710678f)); }
DEVICE f64 Gelu(f64 a) { return 0.5 * a * erfc(a * -0.7071067811865476); }
FUNCTION T GeluTanh(T a) {
  return T(0.5) * a * (1 + tanh(T(0.7978845608028654) * fma(T(0.044715) * a * a, a, a)));
}

FUNCTION T Add(T a, T b) { return T(Wrapping(a) + Wrapping(b)); }
FUNCTION T Sub(T a, T b) { return T(Wrapping(a) - Wrapping(b)); }
FUNCTION T Mul(T a, T b) { return T(Wrapping(a) * Wrapping(b)); }
FUNCTION T Div(T a, T b) {
  if constexpr (!kIsFloat<T>) {
    if (b == 0) return 0;
    if (kIsSigned<T> && b == T(-1)) return Neg(a);
  }
  return T(a / b);
}
FUNCTION T Rem(T a, T b) {
  if constexpr (kIsFloat<T>) return fmod(a, b);
  else return b == 0 || (kIsSigned<T> && b == T(-1)) ? T(0) : T(a % b);
}
FUNCTION T Pow(T a, T b) {
  if constexpr (kIsFloat<T>) return pow(a, b);
  else {
    T power = b < T(0) && Abs(a) != T(1) ? 0 : 1;
    for (u64 bits = u64(b); bits != 0; bits >>= 1, a = Mul(a, a)) {
      if (bits & 1) power = Mul(power, a);
    }
    return power;
  }
}
FUNCTION T Max(T a, T b) { return a < b || b != b ? b : a; }
FUNCTION T Min(T a, T b) { return b < a || b != b ? b : a; }
FUNCTION T And(T a, T b) { return T(a & b); }
FUNCTION T Or(T a, T b) { return T(a | b); }
FUNCTION T Xor(T a, T b) { return T(a ^ b); }
FUNCTION T ShiftLeft(T a, T b) { return u64(b) < 8 * sizeof(T) ? T(Wrapping(a) << b) : T(0); }
FUNCTION T ShiftRight(T a, T b) { return u64(b) < 8 * sizeof(T) ? T(a >> b) : T(a < T(0) ? -1 : 0); }
FUNCTION bool Equal(T a, T b) { return a == b; }
FUNCTION bool Less(T a, T b) { return a < b; }
FUNCTION bool LessEqual(T a, T b) { return a <= b; }
FUNCTION T Select(bool condition, T a, T b) { return condition ? a : b; }

// Nothing else is contracted, so an element has the same bits wherever it is computed.
FUNCTION T MultiplyAdd(T a, T b, T sum) {
  if constexpr (kIsFloat<T>) return fma(a, b, sum);
  else return Add(Mul(a, b), sum);
}

}  // namespace ingot

#endif  // INGOT_DEVICE_FUNCTIONS
