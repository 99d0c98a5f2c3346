// A serialized ONNX TensorProto: the .pb files of ONNX's test data and model zoo.

#ifndef INGOT_FORMATS_TENSORS_TENSOR_PROTO_H_
#define INGOT_FORMATS_TENSORS_TENSOR_PROTO_H_

#include <optional>

#include "base/status.h"
#include "formats/tensors/tensor.h"

namespace ingot {

// Nothing if the bytes are no such message, and an error if they are one that cannot be used.
std::optional<Result<Tensor>> ParseTensorProto(const SharedBytes& file);

}  // namespace ingot

#endif  // INGOT_FORMATS_TENSORS_TENSOR_PROTO_H_
