#include "formats/tensor_proto.h"

#include <cstring>
#include <limits>
#include <memory>

#include "base/file.h"
#include "formats/tensor_proto.upb.h"

namespace ingot {
namespace {

using Proto = ingot_proto_Tensor;

template <typename Number>
using List = const Number* (*)(const Proto*, size_t*);

// Each element is the low `width` bytes of a number in the list.
template <typename Number>
Result<SharedBytes> Narrow(List<Number> list, const Proto* proto, size_t width) {
  size_t count = 0;
  const Number* numbers = list(proto, &count);
  return SharedBytes::Make(count * width, [&](std::span<std::byte> data) {
    for (size_t i = 0; i < count; ++i) std::memcpy(&data[i * width], &numbers[i], width);
  });
}

Result<SharedBytes> ReadData(const Proto* proto, ElementType type, const SharedBytes& file) {
  const int64_t width = ByteSize(type);
  if (const upb_StringView raw = ingot_proto_Tensor_raw_data(proto); raw.size > 0) {
    return SharedBytes{AsBytes({raw.data, raw.size}), file.owner}.AlignedTo(width);
  }
  switch (type) {
    case ElementType::kF32:
      return Narrow(ingot_proto_Tensor_float_data, proto, width);
    case ElementType::kF64:
      return Narrow(ingot_proto_Tensor_double_data, proto, width);
    case ElementType::kI64:
      return Narrow(ingot_proto_Tensor_int64_data, proto, width);
    case ElementType::kU32:
    case ElementType::kU64:
      return Narrow(ingot_proto_Tensor_uint64_data, proto, width);
    default:
      return Narrow(ingot_proto_Tensor_int32_data, proto, width);
  }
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
