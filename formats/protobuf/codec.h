// Converts between a struct whose fields are declared as in field.h and its bytes.

#ifndef INGOT_FORMATS_PROTOBUF_CODEC_H_
#define INGOT_FORMATS_PROTOBUF_CODEC_H_

#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/status.h"
#include "formats/protobuf/field.h"
#include "formats/protobuf/message.h"

namespace ingot::protobuf {

// Specialise it for a type that is stored as some other struct.
template <typename T>
struct Codec {
  // Equal values give equal bytes, with the fields in the order of their numbers.
  static Result<std::string> Encode(const T& value);
  static Status Decode(std::string_view bytes, T& value);
};

namespace internal {

template <typename T, template <typename...> typename Template>
constexpr bool kIs = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool kIs<Template<Arguments...>, Template> = true;

template <int kNumber>
void VisitIfDeclared(auto& value, auto& visit) {
  if constexpr (requires { value.VisitField(FieldNumber<kNumber>(), visit); }) {
    value.VisitField(FieldNumber<kNumber>(), visit);
  }
}

// Calls `visit` with the number, the name and the member of each field.
void ForEachField(auto& value, auto&& visit) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    (VisitIfDeclared<kIndex + 1>(value, visit), ...);
  }(std::make_integer_sequence<int, kMaxFieldNumber>());
  if constexpr (requires { value.Groups(); }) {
    std::apply([&](auto&... groups) { (ForEachField(groups, visit), ...); }, value.Groups());
  }
}

template <typename T>
FieldType TypeOf() {
  using enum FieldType::Label;
  if constexpr (kIs<T, std::vector>) {
    return {.type = TypeOf<typename T::value_type>().type, .label = kRepeated};
  } else if constexpr (kIs<T, std::tuple>) {
    return TypeOf<std::vector<std::decay_t<std::tuple_element_t<0, T>>>>();
  } else if constexpr (kIs<T, std::optional>) {
    return {.type = TypeOf<typename T::value_type>().type, .label = kOptional};
  } else if constexpr (std::is_class_v<T>) {
    return {.label = std::is_same_v<T, std::string> ? kSingular : kOptional};
  } else if constexpr (std::is_enum_v<T>) {
    return {.type = kUpb_FieldType_Int32};
  } else if constexpr (std::is_floating_point_v<T>) {
    return {.type = std::is_same_v<T, float> ? kUpb_FieldType_Float : kUpb_FieldType_Double};
  } else if constexpr (std::is_same_v<T, bool>) {
    return {.type = kUpb_FieldType_Bool};
  } else {
    static_assert(std::is_same_v<T, int64_t> || std::is_same_v<T, uint32_t>);
    return {.type = std::is_same_v<T, int64_t> ? kUpb_FieldType_Int64 : kUpb_FieldType_UInt32};
  }
}

template <typename T>
const Schema& SchemaOf(T& value) {
  // It is never destroyed, since other threads may still use it while the process exits.
  static const Schema* const kSchema = [&] {
    std::vector<FieldType> fields;
    ForEachField(value, [&]<typename Member>(int number, std::string_view, Member&) {
      FieldType& field = fields.emplace_back(TypeOf<Member>());
      field.number = number;
      if (requires { T::kZigZag; } && field.type == kUpb_FieldType_Int64) {
        field.type = kUpb_FieldType_SInt64;
      }
    });
    return new Schema(std::move(fields));
  }();
  return *kSchema;
}

template <typename T>
Status Store(const T& member, int number, Message& message) {
  if constexpr (kIs<T, std::vector>) {
    for (const auto& item : member) INGOT_RETURN_IF_ERROR(Store(item, number, message));
  } else if constexpr (kIs<T, std::tuple>) {
    return Store(std::apply([](auto... items) { return std::vector{items...}; }, member), number,
                 message);
  } else if constexpr (kIs<T, std::optional>) {
    if (member) return Store(*member, number, message);
  } else if constexpr (std::is_same_v<T, std::string>) {
    message.Add(number, member);
  } else if constexpr (std::is_class_v<T>) {
    INGOT_ASSIGN_OR_RETURN(const std::string bytes, Codec<T>::Encode(member));
    message.Add(number, bytes);
  } else if constexpr (std::is_enum_v<T>) {
    return Store(static_cast<int32_t>(member), number, message);
  } else {
    upb_MessageValue value = upb_MessageValue_Zero();
    std::memcpy(&value, &member, sizeof(member));
    message.Add(number, value);
  }
  return {};
}

template <typename T>
Status LoadValue(upb_MessageValue stored, T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    value.assign(stored.str_val.data, stored.str_val.size);
  } else if constexpr (std::is_class_v<T>) {
    return Codec<T>::Decode({stored.str_val.data, stored.str_val.size}, value);
  } else if constexpr (std::is_enum_v<T>) {
    // A number that is too large for the type must not wrap around to a valid one.
    constexpr auto kInvalid = std::numeric_limits<std::underlying_type_t<T>>::max();
    value = static_cast<T>(std::min<uint32_t>(stored.uint32_val, kInvalid));
  } else {
    std::memcpy(&value, &stored, sizeof(value));
  }
  return {};
}

template <typename T>
Status Load(const Message& message, int number, std::string_view name, T& member) {
  const size_t count = message.Count(number);
  if constexpr (kIs<T, std::vector>) {
    member.resize(count);
    for (size_t i = 0; i < count; ++i) {
      const Status status = LoadValue(message.Get(number, i), member[i]);
      if (!status.ok()) return status.At(std::format("{}[{}]", name, i));
    }
    return {};
  } else if constexpr (kIs<T, std::tuple>) {
    if (count != std::tuple_size_v<T>) return BadInput("it has {} values for [{}]", count, name);
    size_t next = 0;
    const auto load = [&](auto& item) {
      std::ignore = LoadValue(message.Get(number, next++), item);
    };
    std::apply([&](auto&... numbers) { (load(numbers), ...); }, member);
    return {};
  } else if constexpr (kIs<T, std::optional>) {
    member.reset();
    return count == 0 ? Status() : LoadValue(message.Get(number, 0), member.emplace()).At(name);
  } else {
    if (count == 0) return BadInput("it has no {}", name);
    return LoadValue(message.Get(number, 0), member).At(name);
  }
}

}  // namespace internal

template <typename T>
Result<std::string> Codec<T>::Encode(const T& value) {
  T& fields = const_cast<T&>(value);  // The visits only read.
  Message message(internal::SchemaOf(fields));
  Status status;
  internal::ForEachField(fields, [&](int number, std::string_view, const auto& member) {
    if (status.ok()) status = internal::Store(member, number, message);
  });
  return status.ok() ? message.Serialize() : status;
}

template <typename T>
Status Codec<T>::Decode(std::string_view bytes, T& value) {
  Message message(internal::SchemaOf(value));
  Status status = message.Parse(bytes);
  internal::ForEachField(value, [&](int number, std::string_view name, auto& member) {
    if (status.ok()) status = internal::Load(message, number, name, member);
  });
  return status;
}

}  // namespace ingot::protobuf

#endif  // INGOT_FORMATS_PROTOBUF_CODEC_H_
