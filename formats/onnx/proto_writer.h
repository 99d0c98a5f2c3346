// Writes the few fields that surround a weight in an ONNX file. upb can only encode a whole message
// into one buffer, which would be a second copy of all the weights. With this writer each weight
// goes to the file from where it lies.

#ifndef INGOT_FORMATS_ONNX_PROTO_WRITER_H_
#define INGOT_FORMATS_ONNX_PROTO_WRITER_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace ingot {

class ProtoWriter {
 public:
  ProtoWriter& Integer(int field, uint64_t value) { return Key(field, 0).Varint(value); }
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

  ProtoWriter& Raw(std::string_view bytes) {
    bytes_ += bytes;
    return *this;
  }

  std::string bytes_;
};

}  // namespace ingot

#endif  // INGOT_FORMATS_ONNX_PROTO_WRITER_H_
