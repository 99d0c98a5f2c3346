#include "compiler/frontend/onnx/file/narrow_type.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

namespace ingot::frontend::onnx {
namespace {

using enum NarrowType::Kind;

constexpr auto kNarrowTypes = std::to_array<NarrowType>({
    {17, "float8e4m3fn", kTopNan, 8, -448, 448, 3, 7},
    {18, "float8e4m3fnuz", kZeroNan, 8, -240, 240, 3, 8},
    {19, "float8e5m2", kIeee, 8, -57344, 57344, 2, 15},
    {20, "float8e5m2fnuz", kZeroNan, 8, -57344, 57344, 2, 16},
    {21, "uint4", kUnsigned, 4, 0, 15},
    {22, "int4", kSigned, 4, -8, 7},
    {23, "float4e2m1", kFinite, 4, -6, 6, 1, 1},
    {24, "float8e8m0", kPowerOfTwo, 8, 0x1p-127, 0x1p127, 0, 127},
    {25, "uint2", kUnsigned, 2, 0, 3},
    {26, "int2", kSigned, 2, -2, 1},
});

}  // namespace

ElementType NarrowType::carrier() const {
  if (!is_integer()) return ElementType::kBF16;
  return kind == kSigned ? ElementType::kI8 : ElementType::kU8;
}

double NarrowType::Decode(int code) const {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  const int sign = 1 << (bits - 1);
  if (is_integer()) return code > highest ? code - 2 * sign : code;
  if (kind == kPowerOfTwo) return code == 255 ? kNan : std::ldexp(1.0, code - exponent_bias);
  if (kind == kZeroNan && code == sign) return kNan;

  const int one = 1 << mantissa_bits;
  const int exponent = code % sign / one;
  const int fraction = code % one;
  double magnitude = std::ldexp(exponent > 0 ? one + fraction : fraction,
                                std::max(exponent, 1) - exponent_bias - mantissa_bits);
  if (magnitude > highest) {
    magnitude = kind == kIeee && fraction == 0 ? std::numeric_limits<double>::infinity() : kNan;
  }
  return code >= sign ? -magnitude : magnitude;
}

void NarrowType::Unpack(const HostTensor& packed, HostTensor& carried) const {
  const int codes = 1 << bits;
  HostTensor table(carrier(), {codes});
  for (int code = 0; code < codes; ++code) table.Set(code, Decode(code));
  const int64_t width = ByteSize(carrier());
  const std::span<const std::byte> bytes = packed.bytes();
  const std::byte* values = table.bytes().data();
  for (int64_t i = 0, count = carried.count(); i < count; ++i) {
    const int code = std::to_integer<int>(bytes[i * bits / 8] >> (i * bits % 8)) & (codes - 1);
    std::memcpy(carried.mutable_data() + i * width, values + code * width, width);
  }
}

const NarrowType* FindNarrowType(int64_t number) {
  const auto found = std::ranges::find(kNarrowTypes, number, &NarrowType::number);
  return found != kNarrowTypes.end() ? &*found : nullptr;
}

}  // namespace ingot::frontend::onnx
