// ingot.DeviceTensor: an output on a GPU, which other libraries take by DLPack.

#ifndef INGOT_PYTHON_NATIVE_DEVICE_TENSOR_H_
#define INGOT_PYTHON_NATIVE_DEVICE_TENSOR_H_

#include <memory>

#include "python/native/arrays.h"

namespace ingot::python {

struct DeviceTensor {
  static void Define(nb::module_& module);

  ingot_type type;
  std::shared_ptr<DLManagedTensorVersioned> result;
};

}  // namespace ingot::python

#endif  // INGOT_PYTHON_NATIVE_DEVICE_TENSOR_H_
