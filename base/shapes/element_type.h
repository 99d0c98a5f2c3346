// The types that a tensor's elements can have.

#ifndef INGOT_BASE_SHAPES_ELEMENT_TYPE_H_
#define INGOT_BASE_SHAPES_ELEMENT_TYPE_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace ingot {

// The numbers are ONNX's, and bundles store them.
enum class ElementType : uint8_t {
  kF32 = 1,
  kU8 = 2,
  kI8 = 3,
  kU16 = 4,
  kI16 = 5,
  kI32 = 6,
  kI64 = 7,
  kBool = 9,
  kF16 = 10,
  kF64 = 11,
  kU32 = 12,
  kU64 = 13,
  kBF16 = 16,
};

// "f32", "i64", "bool", ...
std::string_view Name(ElementType type);
std::optional<ElementType> ElementTypeNamed(std::string_view name);
std::optional<ElementType> ElementTypeNumbered(int64_t number);

int64_t ByteSize(ElementType type);
bool IsFloat(ElementType type);
inline bool IsHalf(ElementType type) {
  return type == ElementType::kF16 || type == ElementType::kBF16;
}
bool IsSignedInteger(ElementType type);

}  // namespace ingot

#endif  // INGOT_BASE_SHAPES_ELEMENT_TYPE_H_
