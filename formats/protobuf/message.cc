#include "formats/protobuf/message.h"

#include <algorithm>
#include <cassert>

#include "upb/message/accessors.h"
#include "upb/mini_descriptor/decode.h"
#include "upb/mini_descriptor/internal/encode.hpp"
#include "upb/mini_descriptor/internal/modifiers.h"
#include "upb/wire/decode.h"
#include "upb/wire/encode.h"

namespace ingot::protobuf {
namespace {

uint64_t ModifiersOf(const FieldType& field) {
  if (field.label == FieldType::Label::kSingular) return kUpb_FieldModifier_IsProto3Singular;
  if (field.label == FieldType::Label::kOptional) return 0;
  return kUpb_FieldModifier_IsRepeated |
         (upb_FieldType_IsPackable(field.type) ? kUpb_FieldModifier_IsPacked : 0);
}

}  // namespace

Schema::Schema(std::vector<FieldType> fields) : arena_(upb_Arena_New(), upb_Arena_Free) {
  std::ranges::sort(fields, {}, &FieldType::number);
  assert(std::ranges::adjacent_find(fields, {}, &FieldType::number) == fields.end());
  upb::MtDataEncoder encoder;
  encoder.StartMessage(kUpb_MessageModifier_DefaultIsPacked);
  for (const FieldType& field : fields) {
    encoder.PutField(field.type, field.number, ModifiersOf(field));
  }
  const std::string& descriptor = encoder.data();
  table_ = upb_MiniTable_Build(descriptor.data(), descriptor.size(), arena_.get(), nullptr);
  assert(table_ != nullptr);
}

Message::Message(const Schema& schema)
    : arena_(upb_Arena_Init(first_block_.data(), first_block_.size(), &upb_alloc_global),
             upb_Arena_Free),
      table_(schema.table()),
      message_(upb_Message_New(table_, arena_.get())) {}

Status Message::Parse(std::string_view bytes) {
  const upb_DecodeStatus status = upb_Decode(bytes.data(), bytes.size(), message_, table_, nullptr,
                                             kUpb_DecodeOption_AliasString, arena_.get());
  if (status == kUpb_DecodeStatus_Ok) return {};
  return BadInput("it is not a well-formed protocol buffer");
}

size_t Message::Count(int number) const {
  const upb_MiniTableField* field = upb_MiniTable_FindFieldByNumber(table_, number);
  if (upb_MiniTableField_IsArray(field)) {
    const upb_Array* array = upb_Message_GetArray(message_, field);
    return array != nullptr ? upb_Array_Size(array) : 0;
  }
  return !upb_MiniTableField_HasPresence(field) || upb_Message_HasBaseField(message_, field);
}

upb_MessageValue Message::Get(int number, size_t position) const {
  const upb_MiniTableField* field = upb_MiniTable_FindFieldByNumber(table_, number);
  return upb_MiniTableField_IsArray(field)
             ? upb_Array_Get(upb_Message_GetArray(message_, field), position)
             : upb_Message_GetField(message_, field, upb_MessageValue_Zero());
}

void Message::Add(int number, upb_MessageValue value) {
  const upb_MiniTableField* field = upb_MiniTable_FindFieldByNumber(table_, number);
  if (!upb_MiniTableField_IsArray(field)) return upb_Message_SetBaseField(message_, field, &value);
  upb_Array* array = upb_Message_GetOrCreateMutableArray(message_, field, arena_.get());
  is_out_of_memory_ |= array == nullptr || !upb_Array_Append(array, value, arena_.get());
}

void Message::Add(int number, std::string_view bytes) {
  auto* copy = static_cast<char*>(upb_Arena_Malloc(arena_.get(), bytes.size()));
  is_out_of_memory_ |= copy == nullptr;
  if (copy == nullptr) return;
  std::ranges::copy(bytes, copy);
  Add(number, upb_MessageValue{.str_val = {copy, bytes.size()}});
}

Result<std::string> Message::Serialize() {
  char* bytes = nullptr;
  size_t size = 0;
  if (is_out_of_memory_ ||
      upb_Encode(message_, table_, 0, arena_.get(), &bytes, &size) != kUpb_EncodeStatus_Ok) {
    return Failed("out of memory while encoding a protocol buffer");
  }
  return std::string(bytes, size);
}

}  // namespace ingot::protobuf
