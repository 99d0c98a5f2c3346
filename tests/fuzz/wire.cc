#include "tests/fuzz/wire.h"

namespace ingot::fuzz {
namespace {

enum Encoding : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

bool TakeVarint(std::string_view& bytes, uint64_t& value) {
  value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

void AppendVarint(uint64_t value, std::string& bytes) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

}  // namespace

Message ParseMessage(std::string_view bytes, int most_depth) {
  Message message;
  while (!bytes.empty() && most_depth > 0) {
    Field& field = message.emplace_back();
    if (!TakeVarint(bytes, field.tag) || field.tag < 8) return {};
    uint64_t size = 0;
    switch (field.tag % 8) {
      case kVarint:
        if (!TakeVarint(bytes, field.number)) return {};
        continue;
      case kDelimited:
        if (!TakeVarint(bytes, size)) return {};
        field.fields = ParseMessage(bytes.substr(0, size), most_depth - 1);
        break;
      case kFixed32:
      case kFixed64:
        size = field.tag % 8 == kFixed32 ? 4 : 8;
        break;
      default:
        return {};
    }
    if (size > bytes.size()) return {};
    if (field.fields.empty()) field.bytes = bytes.substr(0, size);
    bytes.remove_prefix(size);
  }
  return message;
}

std::string Serialize(const Message& message) {
  std::string bytes;
  for (const Field& field : message) {
    AppendVarint(field.tag, bytes);
    const std::string contents = field.bytes + Serialize(field.fields);
    if (field.is_number()) AppendVarint(field.number, bytes);
    if (field.tag % 8 == kDelimited) AppendVarint(contents.size(), bytes);
    bytes += contents;
  }
  return bytes;
}

}  // namespace ingot::fuzz
