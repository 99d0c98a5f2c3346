#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

#include "base/text/join.h"
#include "runtime/api/boundary.h"
#include "runtime/api/include/ingot_dlpack.h"
#include "runtime/api/tensors.h"

namespace ingot::api {
namespace {

constexpr size_t kDlpackAlignment = 256;

DLDataType DlpackType(ElementType type) {
  uint8_t code = IsSignedInteger(type) ? kDLInt : kDLUInt;
  if (IsFloat(type)) code = type == ElementType::kBF16 ? kDLBfloat : kDLFloat;
  if (type == ElementType::kBool) code = kDLBool;
  return {code, static_cast<uint8_t>(8 * ByteSize(type)), 1};
}

std::optional<ElementType> TypeOf(DLDataType given) {
  for (ingot_type number = INGOT_F32; number <= INGOT_BF16; ++number) {
    const std::optional<ElementType> type = ElementTypeNumbered(number);
    if (!type) continue;
    const DLDataType own = DlpackType(*type);
    if (own.code == given.code && own.bits == given.bits && given.lanes == 1) return type;
  }
  return std::nullopt;
}

// The shape has elements, and their number fits 64 bits.
bool IsRowMajor(std::span<const int64_t> shape, const int64_t* strides) {
  int64_t dense = 1;
  for (size_t axis = shape.size(); axis-- > 0; dense *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != dense) return false;
  }
  return true;
}

Result<ingot_tensor> FromDlpack(const char* name, const DLTensor& source) {
  const DLDeviceType device = source.device.device_type;
  if (device != kDLCPU && device != kDLCUDAHost) {
    return BadInput("input '{}' is not in the host's memory (DLPack device type {}); copy it there",
                    name, static_cast<int>(device));
  }
  const std::optional<ElementType> type = TypeOf(source.dtype);
  if (!type) {
    return BadInput("input '{}' has a type that no model takes (DLPack code {}, {} x {} bits)",
                    name, source.dtype.code, source.dtype.lanes, source.dtype.bits);
  }
  ingot_tensor tensor{name, static_cast<ingot_type>(*type), source.ndim, source.shape};
  INGOT_ASSIGN_OR_RETURN(const TensorView view, ViewOf(tensor));
  const std::optional<int64_t> bytes = TensorBytes(*type, view.shape);
  if (!bytes) {
    return BadInput("input '{}' is {}: no tensor has that shape", name,
                    TypeText(*type, view.shape));
  }
  if (*bytes > 0 && source.strides != nullptr && !IsRowMajor(view.shape, source.strides)) {
    return BadInput(
        "input '{}' is {} with strides [{}], and must be dense and row-major; make it contiguous",
        name, TypeText(*type, view.shape), Join(std::span(source.strides, source.ndim), ","));
  }
  tensor.bytes = *bytes;
  if (source.data != nullptr) tensor.data = static_cast<char*>(source.data) + source.byte_offset;
  INGOT_RETURN_IF_ERROR(ViewOf(tensor).status());
  return tensor;
}

struct OwnedTensor {
  DLManagedTensorVersioned managed;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  std::unique_ptr<void, decltype(&std::free)> data{nullptr, std::free};
};

Result<DLManagedTensorVersioned*> ToDlpack(const ingot_tensor& tensor) {
  INGOT_ASSIGN_OR_RETURN(const TensorView view, ViewOf(tensor));
  INGOT_RETURN_IF_ERROR(
      CheckDataSize(view.type, view.shape, tensor.bytes).At(std::format("tensor '{}'", view.name)));
  auto owned = std::make_unique<OwnedTensor>();
  owned->data.reset(std::aligned_alloc(kDlpackAlignment,
                                       (tensor.bytes / kDlpackAlignment + 1) * kDlpackAlignment));
  if (owned->data == nullptr) return Failed("out of memory for {} bytes", tensor.bytes);
  std::ranges::copy(view.data, static_cast<std::byte*>(owned->data.get()));
  owned->shape.assign(view.shape.begin(), view.shape.end());
  owned->strides.assign(view.shape.size(), 1);
  for (int axis = tensor.rank - 1; axis > 0 && tensor.bytes > 0; --axis) {
    owned->strides[axis - 1] = owned->strides[axis] * owned->shape[axis];
  }
  owned->managed = {
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
      .manager_ctx = owned.get(),
      .deleter = [](auto* self) { delete static_cast<OwnedTensor*>(self->manager_ctx); },
      .flags = DLPACK_FLAG_BITMASK_IS_COPIED,
      .dl_tensor = {.data = owned->data.get(),
                    .device = {kDLCPU, 0},
                    .ndim = tensor.rank,
                    .dtype = DlpackType(view.type),
                    .shape = owned->shape.data(),
                    .strides = owned->strides.data()}};
  return &owned.release()->managed;
}

}  // namespace
}  // namespace ingot::api

using ingot::Status;
using ingot::api::Guarded;

ingot_error* ingot_tensor_from_dlpack(const char* name, const DLTensor* source,
                                      ingot_tensor* tensor) {
  return Guarded(__func__, {{"name", name}, {"source", source}, {"tensor", tensor}}, [&] {
    INGOT_ASSIGN_OR_RETURN(*tensor, ingot::api::FromDlpack(name, *source));
    return Status();
  });
}

ingot_error* ingot_tensor_to_dlpack(const ingot_tensor* tensor, DLManagedTensorVersioned** copy) {
  return Guarded(__func__, {{"tensor", tensor}, {"copy", copy}}, [&] {
    INGOT_ASSIGN_OR_RETURN(*copy, ingot::api::ToDlpack(*tensor));
    return Status();
  });
}
