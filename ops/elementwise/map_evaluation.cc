// What each function of `map` means, and the loops that apply one to whole tensors.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/ops.h"

namespace ingot {
namespace {

using enum Fn;

// Elements are widened a batch at a time, so that each loop has one type and one function.
constexpr int64_t kBatch = 512;

// A negative power is truncated, and as in a division that of 0 is 0.
uint64_t IntegerPower(__int128 base, __int128 exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t power = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) power *= square;
  }
  return power;
}

// As std::nearbyint, which is a call on processors without SSE4.1.
double RoundToEven(double x) {
  constexpr double kFirstWithoutFraction = 0x1p52;
  const double rounded = std::abs(x) + kFirstWithoutFraction - kFirstWithoutFraction;
  return std::abs(x) < kFirstWithoutFraction ? std::copysign(rounded, x) : x;
}

// Replaces `a` by `fn` of it and `b`. Each function that quantising or packing a weight takes has a
// loop of its own.
template <Fn... kCommon, typename T>
void ApplyToEach(Fn fn, ElementType type, std::span<T> a, std::span<const T> b) {
  const auto apply = [&](Fn known) __attribute__((always_inline, flatten)) {
    for (size_t i = 0; i < a.size(); ++i) a[i] = ApplyFn(known, type, a[i], b[i]);
    return true;
  };
  ((fn == kCommon && apply(kCommon)) || ... || apply(fn));
}

template <typename T>
void EvaluateBatch(Fn fn, const Evaluation& inputs, int64_t first, size_t count,
                   HostTensor& result) {
  std::array<T, kBatch> left;
  std::array<T, kBatch> right;
  const std::span<T> a(left.data(), count);
  const std::span<T> b(right.data(), count);
  const HostTensor& last = inputs.operands.back();
  inputs[fn == kSelect ? 1 : 0].Read(first, a);
  if (inputs.operands.size() > 1) last.Read(first, b);
  if (fn == kSelect) {
    const std::byte* conditions = &inputs[0].bytes()[first];
    for (size_t i = 0; i < count; ++i) a[i] = conditions[i] != std::byte{0} ? a[i] : b[i];
  } else if (fn != kCast) {
    ApplyFn(fn, last.type(), a, inputs.operands.size() > 1 ? b : a);
  }
  result.Write<T>(first, a);
}

}  // namespace

double ApplyFn(Fn fn, ElementType, double a, double b) {
  using std::numbers::pi, std::numbers::sqrt2;
  // clang-format off
  switch (fn) {
    case kNeg: return -a;
    case kAbs: return std::abs(a);
    case kSign: return a == 0 || std::isnan(a) ? a : std::copysign(1.0, a);
    case kFloor: return std::floor(a);
    case kCeil: return std::ceil(a);
    case kRound: return RoundToEven(a);
    case kSqrt: return std::sqrt(a);
    case kExp: return std::exp(a);
    case kLog: return std::log(a);
    case kSin: return std::sin(a);
    case kCos: return std::cos(a);
    case kAtan: return std::atan(a);
    case kTanh: return std::tanh(a);
    case kErf: return std::erf(a);
    case kSigmoid: return 1 / (1 + std::exp(-a));
    case kGelu: return a / 2 * std::erfc(-a / sqrt2);
    case kGeluTanh: return a / 2 * (1 + std::tanh(std::sqrt(2 / pi) * (a + 0.044715 * a * a * a)));
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kDiv: return a / b;
    case kRem: return std::fmod(a, b);
    case kPow: return std::pow(a, b);
    case kMax: return std::isnan(b) ? b : std::max(a, b);
    case kMin: return std::isnan(b) ? b : std::min(a, b);
    case kEqual: return a == b;
    case kLess: return a < b;
    case kLessEqual: return a <= b;
    default: llvm_unreachable("not a function of floats");
  }
  // clang-format on
}

int64_t ApplyFn(Fn fn, ElementType type, int64_t a, int64_t b) {
  // In 128 bits nothing overflows, and signed and unsigned values compare alike.
  const auto widen = [&](int64_t bits) -> __int128 {
    if (IsSignedInteger(type)) return bits;
    return static_cast<uint64_t>(bits);
  };
  const __int128 x = widen(a);
  const __int128 y = widen(b);
  const int shift = y >= 0 && y < 64 ? static_cast<int>(y) : 64;
  const auto result = [&]() -> unsigned __int128 {
    // clang-format off
    switch (fn) {
      case kNeg: return -x;
      case kAbs: return x < 0 ? -x : x;
      case kSign: return (x > 0) - (x < 0);
      case kNot: return type == ElementType::kBool ? x == 0 : ~x;
      case kAdd: return x + y;
      case kSub: return x - y;
      case kMul: return static_cast<unsigned __int128>(x) * y;
      case kDiv: return y == 0 ? 0 : x / y;
      case kRem: return y == 0 ? 0 : x % y;
      case kPow: return IntegerPower(x, y);
      case kMax: return std::max(x, y);
      case kMin: return std::min(x, y);
      case kAnd: return x & y;
      case kOr: return x | y;
      case kXor: return x ^ y;
      case kShiftLeft: return x << shift;
      case kShiftRight: return x >> shift;
      case kEqual: return x == y;
      case kLess: return x < y;
      case kLessEqual: return x <= y;
      default: llvm_unreachable("not a function of integers");
    }
    // clang-format on
  };
  return static_cast<int64_t>(result());
}

void ApplyFn(Fn fn, ElementType type, std::span<double> a, std::span<const double> b) {
  ApplyToEach<kAdd, kSub, kMul, kDiv, kMax, kMin, kRound>(fn, type, a, b);
}

void ApplyFn(Fn fn, ElementType type, std::span<int64_t> a, std::span<const int64_t> b) {
  ApplyToEach<kAdd, kSub, kMul, kAnd, kOr, kXor, kShiftRight>(fn, type, a, b);
}

Status MapOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const Fn fn = getFn();
  const HostTensor& last = inputs.operands.back();
  if (fn == kBitcast) {
    result = HostTensor(result.type(), result.sizes(), last.bytes().data(),
                        std::make_shared<HostTensor>(last));
    return {};
  }
  // A u64 would lose its value on the way to a float as an int64_t. Other integers go as they are,
  // so that they round once.
  const bool to_float = fn == kCast && IsFloat(result.type()) && last.type() == ElementType::kU64;
  VisitArithmetic(to_float ? result.type() : last.type(), [&]<typename T>(T) {
    ForEachRange(result.count(), 1, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin; first < end; first += kBatch) {
        EvaluateBatch<T>(fn, inputs, first, std::min(kBatch, end - first), result);
      }
    });
  });
  return {};
}

}  // namespace ingot
