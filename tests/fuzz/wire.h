// A protocol buffer as a tree of fields, read with no schema.

#ifndef INGOT_TESTS_FUZZ_WIRE_H_
#define INGOT_TESTS_FUZZ_WIRE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::fuzz {

struct Field {
  bool is_number() const { return tag % 8 == 0; }

  uint64_t tag = 0;
  // One of these three is the value. Bytes that happen to read as a message are taken for one.
  uint64_t number = 0;
  std::string bytes;
  std::vector<Field> fields;
};

using Message = std::vector<Field>;

// Empty if the bytes are not a message.
Message ParseMessage(std::string_view bytes, int most_depth = 16);
std::string Serialize(const Message& message);

}  // namespace ingot::fuzz

#endif  // INGOT_TESTS_FUZZ_WIRE_H_
