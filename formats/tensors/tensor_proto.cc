#include "formats/tensors/tensor_proto.h"

#include <limits>
#include <memory>

#include "base/files/file.h"
#include "formats/tensors/element_list.h"
#include "formats/tensors/tensor_proto.upb.h"

namespace ingot {
namespace {

using Proto = ingot_proto_Tensor;

constexpr ElementLists<Proto> kLists = {
    ingot_proto_Tensor_float_data, ingot_proto_Tensor_double_data, ingot_proto_Tensor_int32_data,
    ingot_proto_Tensor_int64_data, ingot_proto_Tensor_uint64_data};

Result<SharedBytes> ReadData(const Proto* proto, ElementType type, const SharedBytes& file) {
  const int64_t width = ByteSize(type);
  if (const upb_StringView raw = ingot_proto_Tensor_raw_data(proto); raw.size > 0) {
    return SharedBytes{AsBytes({raw.data, raw.size}), file.owner}.AlignedTo(width);
  }
  const ElementList list(proto, kLists, type);
  return SharedBytes::Make(list.size() * width,
                           [&](std::span<std::byte> data) { list.CopyTo(data.data()); });
}

Result<Tensor> ToTensor(const Proto* proto, const SharedBytes& file) {
  const std::optional<ElementType> type = ElementTypeNumbered(ingot_proto_Tensor_data_type(proto));
  if (!type) {
    return BadInput("its ONNX data type {} is not supported; use a float, integer or bool type",
                    ingot_proto_Tensor_data_type(proto));
  }
  if (ingot_proto_Tensor_data_location(proto) != 0) {
    return BadInput("its data is external; save the tensor with its data");
  }
  const upb_StringView name = ingot_proto_Tensor_name(proto);
  size_t rank = 0;
  const int64_t* dims = ingot_proto_Tensor_dims(proto, &rank);
  Tensor tensor{std::string(std::string_view(name.data, name.size)), *type, {dims, dims + rank}};
  INGOT_ASSIGN_OR_RETURN(tensor.data, ReadData(proto, *type, file));
  INGOT_RETURN_IF_ERROR(CheckDataSize(tensor.type, tensor.shape, tensor.data.bytes.size()));
  return tensor;
}

}  // namespace

std::optional<Result<Tensor>> ParseTensorProto(const SharedBytes& file) {
  const std::string_view bytes = AsText(file.bytes);
  if (bytes.size() > std::numeric_limits<int32_t>::max()) return std::nullopt;
  const std::unique_ptr<upb_Arena, decltype(&upb_Arena_Free)> arena(upb_Arena_New(),
                                                                    upb_Arena_Free);
  const Proto* proto = ingot_proto_Tensor_parse_ex(bytes.data(), bytes.size(), nullptr,
                                                   kUpb_DecodeOption_AliasString, arena.get());
  if (proto == nullptr || ingot_proto_Tensor_data_type(proto) == 0) return std::nullopt;
  return ToTensor(proto, file);
}

}  // namespace ingot
