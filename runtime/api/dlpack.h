// Between DLPack's tensors and the runtime's.

#ifndef INGOT_RUNTIME_API_DLPACK_H_
#define INGOT_RUNTIME_API_DLPACK_H_

#include <memory>
#include <string_view>

#include "runtime/api/include/ingot_dlpack.h"
#include "runtime/device.h"

namespace ingot::api {

using ManagedTensor =
    std::unique_ptr<DLManagedTensorVersioned, void (*)(DLManagedTensorVersioned*)>;

// `kind` is what an error calls it, such as "input".
Result<TensorView> FromDlpack(std::string_view kind, const char* name, const DLTensor& source);

// A dense, row-major, aligned copy of an input in the host's memory, or null if it needs or can
// have none.
Result<ManagedTensor> MakeDense(const char* name, const DLTensor& source);

// Takes over `on_device`, which holds the tensor. If that is null, it makes a copy.
Result<ManagedTensor> ToDlpack(const TensorView& view, std::shared_ptr<DeviceTensor> on_device);

}  // namespace ingot::api

#endif  // INGOT_RUNTIME_API_DLPACK_H_
