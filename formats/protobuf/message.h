// One level of a protocol buffer, whose fields are known only at run time. upb reads and writes the
// bytes. A nested message is a field of bytes here, which is the same on the wire.

#ifndef INGOT_FORMATS_PROTOBUF_MESSAGE_H_
#define INGOT_FORMATS_PROTOBUF_MESSAGE_H_

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "upb/base/descriptor_constants.h"
#include "upb/mem/arena.h"
#include "upb/message/value.h"
#include "upb/mini_table/message.h"

namespace ingot::protobuf {

using Arena = std::unique_ptr<upb_Arena, decltype(&upb_Arena_Free)>;

struct FieldType {
  enum class Label : uint8_t {
    kSingular,  // It is left out when it is zero or empty.
    kOptional,
    kRepeated,
  };
  int number = 0;
  upb_FieldType type = kUpb_FieldType_Bytes;
  Label label = Label::kSingular;
};

class Schema {
 public:
  // The fields may come in any order. Their numbers must differ.
  explicit Schema(std::vector<FieldType> fields);

  const upb_MiniTable* table() const { return table_; }

 private:
  Arena arena_;
  const upb_MiniTable* table_;
};

class Message {
 public:
  explicit Message(const Schema& schema);

  // The values of the fields point into `bytes`.
  Status Parse(std::string_view bytes);
  // A singular field always has one value, and an optional field has none or one.
  size_t Count(int number) const;
  upb_MessageValue Get(int number, size_t position) const;

  // These append to a repeated field, and set any other.
  void Add(int number, upb_MessageValue value);
  void Add(int number, std::string_view bytes);
  Result<std::string> Serialize();

 private:
  alignas(std::max_align_t) std::array<std::byte, 1024> first_block_;  // Most need no more.
  Arena arena_;
  const upb_MiniTable* table_;
  upb_Message* message_;
  bool is_out_of_memory_ = false;
};

}  // namespace ingot::protobuf

#endif  // INGOT_FORMATS_PROTOBUF_MESSAGE_H_
