// A feature as a file holds it, and how it takes the type and shape of an input.

#ifndef INGOT_RUNTIME_DATA_VALUE_H_
#define INGOT_RUNTIME_DATA_VALUE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/shapes/element_type.h"
#include "base/status.h"

namespace ingot::data {

using Shape = std::vector<int64_t>;
using Sizes = std::span<const int64_t>;

// A size that the data decides.
inline constexpr int64_t kAnySize = -1;

struct Elements {
  static Elements Of(std::span<const float> floats) {
    return {ElementType::kF32, std::as_bytes(floats)};
  }
  int64_t count() const { return std::ssize(bytes) / ByteSize(type); }

  ElementType type = ElementType::kU8;
  std::span<const std::byte> bytes;  // At any alignment.
};

struct Value {
  // "f32[28,28]", "a list of 3 i64", "784 bytes"
  std::string Describe() const;

  Elements elements;
  bool raw = false;            // A byte string, which does not say what it encodes.
  std::optional<Sizes> shape;  // A list has none.
  bool is_absent = false;      // The record lacks an optional feature.
};

// "f32[?,10]"
std::string InputText(ElementType type, Sizes shape);

// `wanted` with every size decided, if `value` can take that shape with no element moving: the two
// differ only in sizes of 1, or one of them is flat.
std::optional<Shape> FitShape(const Value& value, Sizes wanted);

// A float type takes the nearest number. Any other refuses one that it cannot hold exactly.
Status Convert(const Elements& from, ElementType type, std::span<std::byte> to);
std::span<float> ConvertToFloats(const Elements& from, std::vector<float>& buffer);

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_VALUE_H_
