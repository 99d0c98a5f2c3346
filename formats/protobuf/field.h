// Declares the members of a plain struct as the fields of a protocol buffer, so that one definition
// gives both the C++ type and the stored form. codec.h converts between the two.
//
//   struct Point {                                 // message Point {
//     INGOT_FIELD(1, std::string, name);           //   bytes name = 1;
//     INGOT_FIELD(2, int64_t, scale) = 1;          //   int64 scale = 2;
//     INGOT_FIELD(3, std::vector<Tag>, tags);      //   repeated Tag tags = 3;
//     INGOT_FIELD(4, std::optional<double>, age);  //   optional double age = 4;
//     INGOT_LIST(5, uint32_t, x, y);               //   repeated uint32 x_and_y = 5;
//   };                                             // }
//
// The rules are those of proto3. An enumeration is an int32, and repeated numbers are packed. A
// field that the bytes lack reads as zero, whatever the member's initialiser, but a nested struct
// must be there unless it is a std::optional. Fields with unknown numbers are skipped.
//
// A struct may also have
//
//   auto Groups() { return std::tie(a, b); }  // The fields of `a` and `b` count as its own.
//   static constexpr bool kZigZag = true;     // Its int64_t fields are sint64.

#ifndef INGOT_FORMATS_PROTOBUF_FIELD_H_
#define INGOT_FORMATS_PROTOBUF_FIELD_H_

#include <tuple>

namespace ingot::protobuf {

// The codec finds a struct's fields by trying each number up to this one.
inline constexpr int kMaxFieldNumber = 32;

template <int kNumber>
  requires(kNumber >= 1 && kNumber <= kMaxFieldNumber)
struct FieldNumber {};

}  // namespace ingot::protobuf

#define INGOT_FIELD(number, Type, name)                                  \
  void VisitField(::ingot::protobuf::FieldNumber<number>, auto& visit) { \
    visit(number, #name, name);                                          \
  }                                                                      \
  Type name

// Several members that are stored as one repeated field, which must have exactly that many items.
#define INGOT_LIST(number, Type, ...)                                    \
  void VisitField(::ingot::protobuf::FieldNumber<number>, auto& visit) { \
    auto items = std::tie(__VA_ARGS__);                                  \
    visit(number, #__VA_ARGS__, items);                                  \
  }                                                                      \
  Type __VA_ARGS__

#endif  // INGOT_FORMATS_PROTOBUF_FIELD_H_
