// Tensor elements of any type as doubles.

#ifndef INGOT_BASE_SHAPES_ELEMENT_VALUES_H_
#define INGOT_BASE_SHAPES_ELEMENT_VALUES_H_

#include <bit>
#include <cmath>
#include <cstdint>

#include "base/shapes/element_type.h"

namespace ingot {

// The upper half of a float.
class BFloat16 {
 public:
  // Rounds to the nearest, and to even on a tie.
  explicit BFloat16(double value = 0) {
    const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
    bits_ = std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16) % 2) >> 16;
  }
  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  uint16_t bits_;
};

// Calls `visit` with a zero of the C++ type that stores an element, which static_cast converts to
// and from double.
template <typename Visit>
auto VisitElementType(ElementType type, const Visit& visit) {
  // clang-format off
  switch (type) {
    case ElementType::kF16:  return visit(_Float16{});
    case ElementType::kBF16: return visit(BFloat16{});
    case ElementType::kF32:  return visit(float{});
    case ElementType::kF64:  return visit(double{});
    case ElementType::kI8:   return visit(int8_t{});
    case ElementType::kI16:  return visit(int16_t{});
    case ElementType::kI32:  return visit(int32_t{});
    case ElementType::kI64:  return visit(int64_t{});
    case ElementType::kBool:
    case ElementType::kU8:   return visit(uint8_t{});
    case ElementType::kU16:  return visit(uint16_t{});
    case ElementType::kU32:  return visit(uint32_t{});
    case ElementType::kU64:  return visit(uint64_t{});
  }
  // clang-format on
  __builtin_unreachable();
}

}  // namespace ingot

#endif  // INGOT_BASE_SHAPES_ELEMENT_VALUES_H_
