// Protocol buffers' wire format, for messages of a few fields. Unlike upb, it lets the contents of
// a large field go to a file from where they lie.

#ifndef INGOT_FORMATS_PROTO_WRITER_H_
#define INGOT_FORMATS_PROTO_WRITER_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "base/files/file.h"

namespace ingot {

class ProtoWriter {
 public:
  ProtoWriter& Integer(int field, uint64_t value) { return Key(field, 0).Varint(value); }
  ProtoWriter& Double(int field, double value) { return Key(field, 1).Fixed(value); }
  ProtoWriter& Float(int field, float value) { return Key(field, 5).Fixed(value); }
  ProtoWriter& String(int field, std::string_view value) {
    return Open(field, value.size()).Raw(value);
  }
  ProtoWriter& Message(int field, const ProtoWriter& value) { return String(field, value.bytes()); }

  // Starts a string or a message of that size, whose contents are the caller's to write.
  ProtoWriter& Open(int field, uint64_t size) { return Key(field, 2).Varint(size); }

  const std::string& bytes() const { return bytes_; }

 private:
  ProtoWriter& Key(int field, int wire_type) { return Varint(field << 3 | wire_type); }

  ProtoWriter& Varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
    return *this;
  }

  ProtoWriter& Fixed(auto value) { return Raw(AsText(std::as_bytes(std::span(&value, 1)))); }

  ProtoWriter& Raw(std::string_view bytes) {
    bytes_ += bytes;
    return *this;
  }

  std::string bytes_;
};

}  // namespace ingot

#endif  // INGOT_FORMATS_PROTO_WRITER_H_
