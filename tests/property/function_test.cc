// The scalar functions: each on every type at its edges, and the accuracy of those that round.

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "tests/property/property.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;
using enum Fn;

constexpr std::array kTypes = {kF32, kF64, kF16, kBF16, kI8,  kI16, kI32,
                               kI64, kU8,  kU16, kU32,  kU64, kBool};
constexpr Tolerance kExact{.sign_of_zero_counts = true};

class FunctionTest : public PropertyTest {};
INGOT_ON_EACH_TARGET(FunctionTest);

// Converted to `type`, as a cast would.
HostTensor EdgeValues(ElementType type) {
  std::vector<double> reals;
  for (const double x : {0.0,
                         0x1p-1074,
                         0x1p-149,
                         0x1p-126,
                         0x1p-24,
                         0.1,
                         0.5,
                         1.0,
                         1.5,
                         2.0,
                         2.5,
                         3.0,
                         87.0,
                         127.5,
                         128.0,
                         255.0,
                         256.0,
                         32768.0,
                         65504.0,
                         65520.0,
                         0x1p23 + 1,
                         0x1p31,
                         0x1p32,
                         0x1p63,
                         0x1p64,
                         0x1.fffffep127,
                         std::numeric_limits<double>::max(),
                         std::numeric_limits<double>::infinity(),
                         std::nan("")}) {
    reals.insert(reals.end(), {x, -x});
  }
  std::vector<int64_t> integers = {2, -2, 3, -7, 100, 0x123456789abcdef};
  for (const int bits : {0, 3, 4, 5, 6, 7, 8, 15, 16, 24, 31, 32, 53, 63}) {
    const uint64_t power = uint64_t{1} << bits;
    for (const uint64_t x : {power - 1, power, power + 1, -power}) {
      integers.push_back(static_cast<int64_t>(x));
    }
  }
  HostTensor edges(type, {IsFloat(type) ? std::ssize(reals) : std::ssize(integers)});
  for (int64_t i = 0; i < edges.count(); ++i) {
    IsFloat(type) ? edges.Set(i, reals[i]) : edges.Set(i, integers[i]);
  }
  return edges;
}

// Two vectors that between them hold every pair of edge values, and then a few for a tail.
std::array<Value, 2> EdgePairs(Case& c, ElementType type) {
  const HostTensor edges = EdgeValues(type);
  const int64_t count = edges.count();
  const auto side = [&](int64_t period) {
    return c.Input(type, {count * count + 3},
                   [=](HostTensor& tensor, Random&, const SymbolValues&) {
                     const int64_t bytes = ByteSize(type);
                     for (int64_t i = 0; i < tensor.count(); ++i) {
                       std::memcpy(tensor.mutable_data() + i * bytes,
                                   &edges.bytes()[i / period % count * bytes], bytes);
                     }
                   });
  };
  return {side(1), side(count)};
}

// The bounds of f32 also hold for half types, which round an f32 once more.
Tolerance AccuracyOf(Fn fn) {
  constexpr double kLeastNormal = std::numeric_limits<float>::min();
  if (fn == kSigmoid) return {.ulps = 4, .absolute = 2 * kLeastNormal};
  if (fn == kGelu || fn == kGeluTanh) return {.ulps = 4, .absolute = 3e-7};
  if (fn == kTanh || fn == kErf || fn == kAtan) return {.ulps = 3};
  if (fn == kExp || fn == kLog || fn == kSin || fn == kCos) return {.ulps = 2};
  return fn == kPow ? Tolerance{.ulps = 1} : kExact;
}

std::vector<Fn> UnaryFunctions(ElementType type) {
  if (type == kBool) return {kNot};
  if (!IsFloat(type)) return {kNeg, kAbs, kSign, kNot};
  return {kNeg, kAbs, kSign, kFloor, kCeil, kRound,   kSqrt, kExp,     kLog,
          kSin, kCos, kAtan, kTanh,  kErf,  kSigmoid, kGelu, kGeluTanh};
}

std::vector<Fn> BinaryFunctions(ElementType type) {
  std::vector<Fn> functions = {kMax, kMin, kEqual, kLess, kLessEqual};
  if (type != kBool) functions.insert(functions.end(), {kAdd, kSub, kMul, kDiv, kRem, kPow});
  if (!IsFloat(type)) functions.insert(functions.end(), {kAnd, kOr, kXor});
  if (!IsFloat(type) && type != kBool) functions.insert(functions.end(), {kShiftLeft, kShiftRight});
  return functions;
}

TEST_P(FunctionTest, EveryFunctionAtTheEdges) {
  for (const ElementType type : kTypes) {
    CheckOne([&](Case& c) {
      const auto [a, b] = EdgePairs(c, type);
      for (const Fn fn : UnaryFunctions(type)) c.Output(c.Map(fn, {a}), AccuracyOf(fn));
      for (const Fn fn : BinaryFunctions(type)) c.Output(c.Map(fn, {a, b}), AccuracyOf(fn));
      c.Output(c.Map(kSelect, {c.Input(kBool, ShapeOf(a)), a, b}), kExact);
    });
  }
}

TEST_P(FunctionTest, EveryCastAtTheEdges) {
  for (const ElementType from : kTypes) {
    CheckOne([&](Case& c) {
      const Value edges = EdgePairs(c, from)[0];
      for (const ElementType to : kTypes) c.Output(c.Cast(edges, to), kExact);
    });
  }
}

TEST_P(FunctionTest, TranscendentalsAreWithinAFewUnitsInTheLastPlace) {
  CheckRandom(1, [](Case& c) {
    // Half are any bits at all, and half lie where the functions bend.
    const Value x =
        c.Input(kF32, {1 << 17}, [](HostTensor& tensor, Random& random, const SymbolValues&) {
          for (int64_t i = 0; i < tensor.count(); ++i) {
            const double any = std::bit_cast<float>(static_cast<uint32_t>(random.Bits()));
            const double fraction = std::ldexp(random.Between(-(1 << 24), 1 << 24), -24);
            tensor.Set(i, i % 2 == 0 ? any : fraction * random.Pick({1, 2, 8, 110}));
          }
        });
    for (const Fn fn : {kExp, kLog, kTanh, kErf, kSigmoid, kGelu, kGeluTanh, kSin, kCos, kAtan}) {
      c.Output(c.Map(fn, {x}), AccuracyOf(fn));
    }
    const Value some = c.SliceAxis(x, 0, 0, 1 << 14);
    c.Output(c.Map(kPow, {some, c.SliceAxis(x, 0, 1 << 14, 1 << 14)}), AccuracyOf(kPow));
    const Value wide = c.Cast(some, kF64);
    const Value third = c.Map(kDiv, {wide, c.Splat(wide, 3)});
    for (const Fn fn : {kExp, kLog, kTanh, kSigmoid, kSin, kCos}) {
      c.Output(c.Map(fn, {third}), AccuracyOf(fn));
    }
  });
}

TEST_P(FunctionTest, EveryHalfWidensAndNarrows) {
  for (const ElementType type : {kF16, kBF16}) {
    CheckOne([&](Case& c) {
      const auto halves_from = [&](int first) {
        return c.Input(type, {1 << 16}, [=](HostTensor& tensor, Random&, const SymbolValues&) {
          for (int i = 0; i < tensor.count(); ++i) {
            const auto bits = static_cast<uint16_t>(first + i);
            std::memcpy(tensor.mutable_data() + i * sizeof bits, &bits, sizeof bits);
          }
        });
      };
      const Value wide = c.Cast(halves_from(0), kF32);
      c.Output(wide, kExact);
      c.Output(c.Cast(wide, type), kExact);
      // Each tie between two neighbours, and the numbers just beside it.
      const Value sum = c.Map(kAdd, {wide, c.Cast(halves_from(1), kF32)});
      for (const double half : {0.5 - 0x1p-24, 0.5, 0.5 + 0x1p-23}) {
        c.Output(c.Cast(c.Map(kMul, {sum, c.Splat(sum, half)}), type), kExact);
      }
    });
  }
}

}  // namespace
}  // namespace ingot
