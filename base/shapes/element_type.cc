#include "base/shapes/element_type.h"

#include <algorithm>
#include <array>

namespace ingot {
namespace {

struct Traits {
  ElementType type;
  std::string_view name;
  int64_t bytes;
};

constexpr auto kTraits = std::to_array<Traits>({
    {ElementType::kF32, "f32", 4},
    {ElementType::kI64, "i64", 8},
    {ElementType::kBool, "bool", 1},
    {ElementType::kF16, "f16", 2},
    {ElementType::kBF16, "bf16", 2},
    {ElementType::kF64, "f64", 8},
    {ElementType::kI8, "i8", 1},
    {ElementType::kI16, "i16", 2},
    {ElementType::kI32, "i32", 4},
    {ElementType::kU8, "u8", 1},
    {ElementType::kU16, "u16", 2},
    {ElementType::kU32, "u32", 4},
    {ElementType::kU64, "u64", 8},
});

const Traits& TraitsOf(ElementType type) {
  return *std::ranges::find(kTraits, type, &Traits::type);
}

}  // namespace

std::string_view Name(ElementType type) { return TraitsOf(type).name; }

std::optional<ElementType> ElementTypeNamed(std::string_view name) {
  for (const Traits& traits : kTraits) {
    if (traits.name == name) return traits.type;
  }
  return std::nullopt;
}

std::optional<ElementType> ElementTypeNumbered(int64_t number) {
  for (const Traits& traits : kTraits) {
    if (static_cast<int64_t>(traits.type) == number) return traits.type;
  }
  return std::nullopt;
}

int64_t ByteSize(ElementType type) { return TraitsOf(type).bytes; }

bool IsFloat(ElementType type) {
  using enum ElementType;
  return type == kF32 || type == kF16 || type == kBF16 || type == kF64;
}

bool IsSignedInteger(ElementType type) {
  using enum ElementType;
  return type == kI64 || type == kI32 || type == kI16 || type == kI8;
}

}  // namespace ingot
