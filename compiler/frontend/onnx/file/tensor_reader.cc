#include "compiler/frontend/onnx/file/tensor_reader.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>
#include <optional>

#include "base/text/join.h"
#include "compiler/frontend/builder/limits.h"
#include "compiler/frontend/onnx/file/file_diagnosis.h"
#include "compiler/frontend/onnx/file/upb_views.h"
#include "formats/tensors/element_list.h"

namespace ingot::frontend::onnx {
namespace {

Status CheckSizes(const Sizes& sizes) {
  if (std::ssize(sizes) > kMostAxes) return BadInput("has more than {} axes", kMostAxes);
  int64_t room = kMostElements;
  for (const int64_t size : sizes) {
    room /= std::max<int64_t>(size, 1);
    if (size < 0 || room == 0) return BadInput("has the impossible shape [{}]", Join(sizes, ", "));
  }
  return {};
}

Result<HostTensor> ReadListed(const onnx_TensorProto* proto, ElementType type, const Sizes& sizes) {
  static constexpr ElementLists<onnx_TensorProto> kLists = {
      onnx_TensorProto_float_data, onnx_TensorProto_double_data, onnx_TensorProto_int32_data,
      onnx_TensorProto_int64_data, onnx_TensorProto_uint64_data};
  const ElementList list(proto, kLists, type);
  if (std::ssize(list) != CountElements(sizes)) {
    return BadInput("lists {} elements for the shape [{}]", list.size(), Join(sizes, ", "));
  }
  HostTensor tensor(type, sizes);
  if (!tensor.allocated()) return BadInput("does not fit in memory");
  list.CopyTo(tensor.mutable_data());
  return tensor;
}

// The indices are either row-major positions, or a row of coordinates for each value.
Status Place(const HostTensor& values, const HostTensor& indices, HostTensor& dense) {
  const int64_t count = values.count();
  const Sizes extents = indices.sizes().size() == 2 ? dense.sizes() : Sizes{dense.count()};
  if (indices.count() != count * std::ssize(extents)) {
    return BadInput("has {} values, but indices of shape [{}]", count, Join(indices.sizes(), ", "));
  }
  const int64_t width = ByteSize(values.type());
  for (int64_t i = 0, next = 0; i < count; ++i) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      const auto index = indices.Get<int64_t>(next++);
      if (index < 0 || index >= extent) {
        return BadInput("has the index {}, which is out of range for {}", index, extent);
      }
      position = position * extent + index;
    }
    std::memcpy(dense.mutable_data() + position * width, &values.bytes()[i * width], width);
  }
  return {};
}

Result<uint64_t> ParseByteCount(std::string_view key, std::string_view text, uint64_t otherwise) {
  if (text.empty()) return otherwise;
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error == std::errc() && end == text.end()) return count;
  return BadInput("the external data {} '{}' is not a number of bytes", key, text);
}

}  // namespace

Result<ElementType> ElementTypeFromOnnx(int64_t number) {
  if (const std::optional<ElementType> type = ElementTypeNumbered(number)) return *type;
  if (const NarrowType* narrow = FindNarrowType(number)) {
    return BadInput("unsupported element type {}, which may occur only inside a model",
                    narrow->name);
  }
  static const std::map<int64_t, std::string_view> kNames = {
      {0, "undefined"},   {8, "string"},      {14, "complex64"},
      {15, "complex128"}, {27, "float6e2m3"}, {28, "float6e3m2"}};
  const auto name = kNames.find(number);
  return BadInput("unsupported element type {}",
                  name == kNames.end() ? std::to_string(number) : std::string(name->second));
}

StoredTensor TensorReader::Read(const onnx_TensorProto* proto) {
  const std::span<const int64_t> dims = Repeated(onnx_TensorProto_dims, proto);
  const Sizes sizes(dims.begin(), dims.end());
  INGOT_RETURN_IF_ERROR(CheckSizes(sizes));
  const int64_t number = onnx_TensorProto_data_type(proto);
  if (const NarrowType* narrow = FindNarrowType(number)) {
    const int64_t bytes = narrow->BytesFor(CountElements(sizes));
    INGOT_ASSIGN_OR_RETURN(const HostTensor packed, ReadAs(proto, ElementType::kU8, {bytes}));
    TensorDef tensor{{narrow->carrier(), sizes}, narrow};
    if (!tensor.allocated()) return BadInput("does not fit in memory");
    narrow->Unpack(packed, tensor);
    return tensor;
  }
  INGOT_ASSIGN_OR_RETURN(const ElementType type, ElementTypeFromOnnx(number));
  INGOT_ASSIGN_OR_RETURN(HostTensor tensor, ReadAs(proto, type, sizes));
  return TensorDef{std::move(tensor)};
}

StoredTensor TensorReader::ReadSparse(const onnx_SparseTensorProto* proto) {
  if (!onnx_SparseTensorProto_has_values(proto) || !onnx_SparseTensorProto_has_indices(proto)) {
    return BadInput("is sparse, but lacks its values or its indices");
  }
  const std::span<const int64_t> dims = Repeated(onnx_SparseTensorProto_dims, proto);
  const Sizes sizes(dims.begin(), dims.end());
  INGOT_RETURN_IF_ERROR(CheckSizes(sizes));
  if (CountElements(sizes) > kMostSparseElements) {
    return BadInput("is sparse, and has more than {} elements", kMostSparseElements);
  }
  INGOT_ASSIGN_OR_RETURN(const TensorDef values, Read(onnx_SparseTensorProto_values(proto)));
  INGOT_ASSIGN_OR_RETURN(const TensorDef indices, Read(onnx_SparseTensorProto_indices(proto)));
  TensorDef dense{{values.type(), sizes}, values.narrow};
  if (!dense.allocated()) return BadInput("does not fit in memory");
  INGOT_RETURN_IF_ERROR(Place(values, indices, dense));
  return dense;
}

Result<HostTensor> TensorReader::ReadAs(const onnx_TensorProto* proto, ElementType type,
                                        const Sizes& sizes) {
  const uint64_t bytes = CountElements(sizes) * ByteSize(type);
  if (bytes == 0) return HostTensor(type, sizes);
  if (onnx_TensorProto_data_location(proto) == onnx_TensorProto_EXTERNAL) {
    return ReadExternal(proto, type, sizes, bytes);
  }
  const std::span<const std::byte> raw = AsBytes(View(onnx_TensorProto_raw_data(proto)));
  if (raw.empty()) return ReadListed(proto, type, sizes);
  if (raw.size() != bytes) {
    return BadInput("holds {} bytes, but {}[{}] takes {}", raw.size(), Name(type),
                    Join(sizes, ", "), bytes);
  }
  return HostTensor(type, sizes, raw.data(), storage_);
}

Result<HostTensor> TensorReader::ReadExternal(const onnx_TensorProto* proto, ElementType type,
                                              const Sizes& sizes, uint64_t bytes) {
  std::map<std::string_view, std::string_view> fields;
  for (const auto* entry : Repeated(onnx_TensorProto_external_data, proto)) {
    fields[View(onnx_StringStringEntryProto_key(entry))] =
        View(onnx_StringStringEntryProto_value(entry));
  }
  const std::string_view location = fields["location"];
  INGOT_ASSIGN_OR_RETURN(const uint64_t offset, ParseByteCount("offset", fields["offset"], 0));
  INGOT_ASSIGN_OR_RETURN(const uint64_t length, ParseByteCount("length", fields["length"], bytes));
  if (length != bytes) {
    return BadInput("has {} bytes of external data, but {}[{}] takes {}", length, Name(type),
                    Join(sizes, ", "), bytes);
  }
  INGOT_ASSIGN_OR_RETURN(const std::shared_ptr<const MappedFile> file, external_.Open(location));
  const std::span<const std::byte> contents = file->bytes();
  if (IsGitLfsPointer(AsText(contents))) {
    return BadInput(
        "the external data file '{}' is a Git LFS pointer; fetch it with `git lfs pull`", location);
  }
  if (offset > contents.size() || length > contents.size() - offset) {
    return BadInput("takes {} bytes from offset {} of '{}', which is cut off at {}", length, offset,
                    location, contents.size());
  }
  return HostTensor(type, sizes, contents.data() + offset, file);
}

}  // namespace ingot::frontend::onnx
