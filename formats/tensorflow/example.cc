#include "formats/tensorflow/example.h"

#include <cstring>
#include <map>
#include <optional>
#include <utility>

#include "base/files/file.h"
#include "formats/tensors/tensor.h"
#include "formats/varint.h"

namespace ingot {
namespace {

using Bytes = std::span<const std::byte>;

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// The fields of a Feature. In each of these lists, field 1 holds the values.
enum ListField : uint8_t { kBytesList = 1, kFloatList = 2, kInt64List = 3 };

struct Field {
  bool IsMessage(uint64_t wanted) const { return number == wanted && type == WireType::kDelimited; }

  uint64_t number;
  WireType type;
  Bytes value;  // As encoded, but without a length. One number thus reads as a packed list of one.
};

std::optional<uint64_t> TakeValueSize(WireType type, Bytes& bytes) {
  switch (type) {
    case WireType::kVarint: {
      Bytes rest = bytes;
      return TakeVarint(rest) ? std::optional(bytes.size() - rest.size()) : std::nullopt;
    }
    case WireType::kDelimited:
      return TakeVarint(bytes);
    case WireType::kFixed32:
      return sizeof(uint32_t);
    case WireType::kFixed64:
      return sizeof(uint64_t);
  }
  return std::nullopt;
}

// Returns whether the message is well formed and `visit` accepts each of its fields.
template <typename Visit>
bool AllFields(Bytes message, const Visit& visit) {
  while (!message.empty()) {
    const std::optional<uint64_t> tag = TakeVarint(message);
    if (!tag || *tag >> 3 == 0) return false;
    const auto type = static_cast<WireType>(*tag & 7);
    const std::optional<uint64_t> size = TakeValueSize(type, message);
    if (!size || *size > message.size()) return false;
    if (!visit(Field{*tag >> 3, type, message.first(*size)})) return false;
    message = message.subspan(*size);
  }
  return true;
}

bool ReadMapEntry(Bytes entry, ExampleFeature& feature) {
  return AllFields(entry, [&](const Field& field) {
    if (field.IsMessage(1)) feature.name = AsText(field.value);
    if (field.IsMessage(2)) feature.message = field.value;
    return true;
  });
}

bool AppendFloats(Bytes packed, std::vector<float>& floats) {
  if (packed.size() % sizeof(float) != 0) return false;
  const size_t before = floats.size();
  floats.resize(before + packed.size() / sizeof(float));
  if (!packed.empty()) std::memcpy(&floats[before], packed.data(), packed.size());
  return true;
}

bool AppendIntegers(Bytes packed, std::vector<int64_t>& integers) {
  while (const std::optional<uint64_t> value = TakeVarint(packed)) integers.push_back(*value);
  return packed.empty();
}

bool AppendValues(uint64_t list, const Field& field, FeatureLists& lists) {
  const bool delimited = field.type == WireType::kDelimited;
  if (list == kFloatList) {
    return (delimited || field.type == WireType::kFixed32) &&
           AppendFloats(field.value, lists.floats);
  }
  if (list == kInt64List) {
    return (delimited || field.type == WireType::kVarint) &&
           AppendIntegers(field.value, lists.integers);
  }
  lists.strings.push_back(field.value);
  return delimited;
}

void Clear(FeatureLists& lists) {
  lists.strings.clear();
  lists.floats.clear();
  lists.integers.clear();
}

// By TensorFlow's number for it.
std::optional<ElementType> TypeNumbered(uint64_t number) {
  using enum ElementType;
  static const std::map<uint64_t, ElementType> kTypes = {
      {1, kF32},   {2, kF64},   {3, kI32},  {4, kU8},   {5, kI16},  {6, kI8},  {9, kI64},
      {10, kBool}, {14, kBF16}, {17, kU16}, {19, kF16}, {22, kU32}, {23, kU64}};
  return kTypes.contains(number) ? std::optional(kTypes.at(number)) : std::nullopt;
}

// A TensorShapeProto has a message for each axis, whose first field is the size.
bool ReadShape(Bytes message, std::vector<int64_t>& shape) {
  return AllFields(message, [&](const Field& axis) {
    int64_t& size = shape.emplace_back();
    return axis.IsMessage(2) && AllFields(axis.value, [&](Field field) {
             size = static_cast<int64_t>(TakeVarint(field.value).value_or(0));
             return field.number == 1 && field.type == WireType::kVarint;
           });
  });
}

}  // namespace

Result<std::vector<ExampleFeature>> ParseExample(Bytes example) {
  std::vector<ExampleFeature> features;
  const auto read_entry = [&](const Field& field) {
    return !field.IsMessage(1) || ReadMapEntry(field.value, features.emplace_back());
  };
  const auto read_map = [&](const Field& field) {
    return !field.IsMessage(1) || AllFields(field.value, read_entry);
  };
  if (!AllFields(example, read_map)) return BadInput("it is not a tf.train.Example");
  return features;
}

Status ParseFeature(Bytes message, FeatureLists& lists) {
  Clear(lists);
  uint64_t chosen = 0;
  const bool well_formed = AllFields(message, [&](const Field& list) {
    if (list.number > kInt64List || list.type != WireType::kDelimited) return true;
    // The lists are a `oneof`: more of the same kind adds to it, and another kind replaces it.
    if (std::exchange(chosen, list.number) != list.number) Clear(lists);
    return AllFields(list.value, [&](const Field& field) {
      return field.number != 1 || AppendValues(list.number, field, lists);
    });
  });
  return well_formed ? Status() : BadInput("it is not a tf.train.Feature");
}

std::optional<SerializedTensor> ParseSerializedTensor(Bytes message) {
  SerializedTensor tensor;
  std::optional<ElementType> type;
  bool has_shape = false;
  const bool well_formed = AllFields(message, [&](Field field) {
    if (field.number == 1 && field.type == WireType::kVarint) {
      type = TypeNumbered(*TakeVarint(field.value));
      return true;
    }
    if (field.IsMessage(2)) return has_shape = ReadShape(field.value, tensor.shape);
    tensor.data = field.value;
    return field.IsMessage(4);
  });
  if (!well_formed || !type || !has_shape) return std::nullopt;
  tensor.type = *type;
  if (TensorBytes(*type, tensor.shape) != std::ssize(tensor.data)) return std::nullopt;
  return tensor;
}

}  // namespace ingot
