#include "runtime/api/dlpack.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

#include "base/text/join.h"
#include "runtime/api/boundary.h"
#include "runtime/api/strided_copy.h"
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

struct OwnedTensor {
  DLManagedTensorVersioned managed;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  std::unique_ptr<void, decltype(&std::free)> on_host{nullptr, std::free};
  std::shared_ptr<DeviceTensor> on_device;
};

void Delete(DLManagedTensorVersioned* managed) {
  delete static_cast<OwnedTensor*>(managed->manager_ctx);
}

// Takes the tensor for dense, whatever its strides are.
Result<TensorView> ViewAsDense(std::string_view kind, const char* name, const DLTensor& source) {
  const DLDeviceType device = source.device.device_type;
  const bool is_on_gpu = device == kDLCUDA || device == kDLCUDAManaged;
  if (device != kDLCPU && device != kDLCUDAHost && !is_on_gpu) {
    return BadInput(
        "{} '{}' is not in the host's memory or a CUDA GPU's (DLPack device type {}); copy it "
        "there",
        kind, name, static_cast<int>(device));
  }
  const std::optional<ElementType> type = TypeOf(source.dtype);
  if (!type) {
    return BadInput("{} '{}' has a type that no model takes (DLPack code {}, {} x {} bits)", kind,
                    name, source.dtype.code, source.dtype.lanes, source.dtype.bits);
  }
  ingot_tensor tensor{name, static_cast<ingot_type>(*type), source.ndim, source.shape};
  INGOT_ASSIGN_OR_RETURN(TensorView view, ViewOf(tensor));
  const std::optional<int64_t> bytes = TensorBytes(*type, view.shape);
  if (!bytes)
    return BadInput("{} '{}' is {}: no tensor has that shape", kind, name,
                    TypeText(*type, view.shape));
  tensor.bytes = *bytes;
  if (source.data != nullptr) tensor.data = static_cast<char*>(source.data) + source.byte_offset;
  INGOT_ASSIGN_OR_RETURN(view, ViewOf(tensor));
  if (is_on_gpu) view.gpu = source.device.device_id;
  return view;
}

bool IsStrided(const TensorView& view, const DLTensor& source) {
  return !view.data.empty() && source.strides != nullptr && !IsRowMajor(view.shape, source.strides);
}

// A tensor of the view's type and shape, in `on_device` or else in new memory of the host.
Result<ManagedTensor> Allocate(const TensorView& view, std::shared_ptr<DeviceTensor> on_device) {
  auto owned = std::make_unique<OwnedTensor>();
  owned->on_device = std::move(on_device);
  if (owned->on_device == nullptr) {
    owned->on_host.reset(std::aligned_alloc(
        kDlpackAlignment, (view.data.size() / kDlpackAlignment + 1) * kDlpackAlignment));
    if (owned->on_host == nullptr) return Failed("out of memory for {} bytes", view.data.size());
  }
  const auto rank = static_cast<int>(view.shape.size());
  owned->shape.assign(view.shape.begin(), view.shape.end());
  owned->strides.assign(rank, 1);
  for (int axis = rank - 1; axis > 0 && !view.data.empty(); --axis) {
    owned->strides[axis - 1] = owned->strides[axis] * owned->shape[axis];
  }
  owned->managed = {
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
      .manager_ctx = owned.get(),
      .deleter = Delete,
      .flags = DLPACK_FLAG_BITMASK_IS_COPIED,
      .dl_tensor = {.data = owned->on_device ? owned->on_device->data() : owned->on_host.get(),
                    .device = {view.gpu ? kDLCUDA : kDLCPU, view.gpu.value_or(0)},
                    .ndim = rank,
                    .dtype = DlpackType(view.type),
                    .shape = owned->shape.data(),
                    .strides = owned->strides.data()}};
  return ManagedTensor(&owned.release()->managed, Delete);
}

std::byte* DataOf(const ManagedTensor& tensor) {
  return static_cast<std::byte*>(tensor->dl_tensor.data);
}

}  // namespace

Result<TensorView> FromDlpack(std::string_view kind, const char* name, const DLTensor& source) {
  INGOT_ASSIGN_OR_RETURN(const TensorView view, ViewAsDense(kind, name, source));
  if (!IsStrided(view, source)) return view;
  return BadInput(
      "{} '{}' is {} with strides [{}], and must be dense and row-major; make it contiguous", kind,
      name, TypeText(view.type, view.shape), Join(std::span(source.strides, source.ndim), ","));
}

Result<ManagedTensor> MakeDense(const char* name, const DLTensor& source) {
  INGOT_ASSIGN_OR_RETURN(const TensorView view, ViewAsDense("input", name, source));
  if (view.gpu) return ManagedTensor(nullptr, nullptr);
  if (!IsStrided(view, source)) {
    const bool is_aligned =
        reinterpret_cast<uintptr_t>(view.data.data()) % ByteSize(view.type) == 0;
    return is_aligned ? ManagedTensor(nullptr, nullptr) : ToDlpack(view, nullptr);
  }
  INGOT_ASSIGN_OR_RETURN(ManagedTensor copy, Allocate(view, nullptr));
  CopyStrided(view.data.data(), view.shape, source.strides, ByteSize(view.type), DataOf(copy));
  return copy;
}

Result<ManagedTensor> ToDlpack(const TensorView& view, std::shared_ptr<DeviceTensor> on_device) {
  const bool is_on_host = on_device == nullptr;
  INGOT_ASSIGN_OR_RETURN(ManagedTensor tensor, Allocate(view, std::move(on_device)));
  if (is_on_host) std::ranges::copy(view.data, DataOf(tensor));
  return tensor;
}

}  // namespace ingot::api

using ingot::Status;
using ingot::api::Guarded;

ingot_error* ingot_tensor_from_dlpack(const char* name, const DLTensor* source,
                                      ingot_tensor* tensor) {
  return Guarded(__func__, {{"name", name}, {"source", source}, {"tensor", tensor}}, [&] {
    INGOT_ASSIGN_OR_RETURN(const ingot::TensorView view,
                           ingot::api::FromDlpack("input", name, *source));
    if (view.gpu) {
      return ingot::BadInput(
          "input '{}' is not in the host's memory, but on GPU {}; only a context's call takes it "
          "there",
          name, *view.gpu);
    }
    *tensor = ingot::api::TensorOf(view);
    return Status();
  });
}

ingot_error* ingot_dlpack_make_dense(const char* name, const DLTensor* source,
                                     DLManagedTensorVersioned** copy) {
  return Guarded(__func__, {{"name", name}, {"source", source}, {"copy", copy}}, [&] {
    INGOT_ASSIGN_OR_RETURN(ingot::api::ManagedTensor dense, ingot::api::MakeDense(name, *source));
    *copy = dense.release();
    return Status();
  });
}

ingot_error* ingot_tensor_to_dlpack(const ingot_tensor* tensor, DLManagedTensorVersioned** copy) {
  return Guarded(__func__, {{"tensor", tensor}, {"copy", copy}}, [&] {
    INGOT_ASSIGN_OR_RETURN(const ingot::TensorView view, ingot::api::ViewOf(*tensor));
    INGOT_RETURN_IF_ERROR(CheckDataSize(view.type, view.shape, tensor->bytes)
                              .At(std::format("tensor '{}'", view.name)));
    INGOT_ASSIGN_OR_RETURN(ingot::api::ManagedTensor managed, ingot::api::ToDlpack(view, nullptr));
    *copy = managed.release();
    return Status();
  });
}

ingot_error* ingot_result_use_on(DLManagedTensorVersioned* result, void* stream) {
  return Guarded(__func__, {{"result", result}, {"stream", stream}}, [&] {
    if (result->deleter != ingot::api::Delete)
      return ingot::BadInput("the tensor is not one of Ingot's results");
    const auto& on_device = static_cast<ingot::api::OwnedTensor*>(result->manager_ctx)->on_device;
    return on_device != nullptr ? on_device->UseOn(stream) : Status();
  });
}
