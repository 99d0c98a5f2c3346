#include "python/native/device_tensor.h"

#include <nanobind/stl/optional.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

namespace ingot::python {
namespace {

nb::tuple ShapeOf(const DeviceTensor& self) {
  const DLTensor& tensor = self.result->dl_tensor;
  nb::list shape;
  for (int axis = 0; axis < tensor.ndim; ++axis) shape.append(tensor.shape[axis]);
  return nb::tuple(shape);
}

nb::tuple DeviceOf(const DeviceTensor& self) {
  const DLDevice device = self.result->dl_tensor.device;
  return nb::make_tuple(static_cast<int>(device.device_type), device.device_id);
}

// By the protocol, a stream of -1 asks for no ordering, and none means the default stream.
nb::object Export(const DeviceTensor& self, std::optional<intptr_t> stream,
                  nb::handle /*max_version*/, nb::handle device, std::optional<bool> copy) {
  if (copy.value_or(false) || !(device.is_none() || device.equal(DeviceOf(self)))) {
    throw nb::buffer_error(
        "an ingot.DeviceTensor can be shared on its GPU, but not copied; copy it after "
        "from_dlpack");
  }
  if (stream != -1) {
    const uintptr_t handle = std::max<uintptr_t>(stream.value_or(0), kDefaultStream);
    Check(ingot_result_use_on(self.result.get(), std::bit_cast<void*>(handle)));
  }
  using Owner = std::shared_ptr<DLManagedTensorVersioned>;
  const nb::capsule owner(new Owner(self.result),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const DLTensor& tensor = self.result->dl_tensor;
  const std::vector<size_t> shape(tensor.shape, tensor.shape + tensor.ndim);
  return nb::ndarray<>(tensor.data, shape.size(), shape.data(), owner, tensor.strides,
                       {tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes},
                       tensor.device.device_type, tensor.device.device_id)
      .cast(nb::rv_policy::reference);
}

}  // namespace

void DeviceTensor::Define(nb::module_& module) {
  nb::class_<DeviceTensor>(
      module, "DeviceTensor",
      "An output on a GPU. Pass it to a model, or to a from_dlpack such as PyTorch's.")
      .def_prop_ro("shape", ShapeOf)
      .def_prop_ro("type", [](const DeviceTensor& self) { return ingot_type_name(self.type); })
      .def("__dlpack_device__", DeviceOf)
      .def("__dlpack__", Export, nb::kw_only(), nb::arg("stream").none() = nb::none(),
           nb::arg("max_version").none() = nb::none(), nb::arg("dl_device").none() = nb::none(),
           nb::arg("copy").none() = nb::none())
      .def("__array__",
           [](const DeviceTensor&, const nb::args&, const nb::kwargs&) {
             throw nb::type_error(
                 "an ingot.DeviceTensor is on a GPU; use torch.from_dlpack(tensor).cpu(), or pass "
                 "an array as out=");
           })
      .def("__repr__", [](const DeviceTensor& self) {
        return nb::str("<ingot.DeviceTensor {}{} on GPU {}>")
            .format(ingot_type_name(self.type), nb::list(ShapeOf(self)), DeviceOf(self)[1]);
      });
}

}  // namespace ingot::python
