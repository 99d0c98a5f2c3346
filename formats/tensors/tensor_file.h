// Tensor files of every format: .npy, .npz, safetensors and ONNX's TensorProto.

#ifndef INGOT_FORMATS_TENSORS_TENSOR_FILE_H_
#define INGOT_FORMATS_TENSORS_TENSOR_FILE_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "formats/tensors/tensor.h"

namespace ingot {

// The contents decide the format. Data stays in `file` unless it is compressed or its byte order,
// element order or alignment has to change. A lone tensor may have an empty name.
Result<std::vector<Tensor>> ParseTensors(const SharedBytes& file);
Result<std::vector<Tensor>> ReadTensors(const std::string& path);

// The file's only tensor, whatever it is called there, or else the one called `name`. The result
// has that name.
Result<Tensor> ReadTensor(const std::string& path, std::string_view name);

// The end of `path` decides the format: .npy takes one tensor, .safetensors any number, and so
// does .npz, which every other name gets. The file appears whole or not at all.
Status WriteTensors(const std::string& path, std::span<const TensorView> tensors);

}  // namespace ingot

#endif  // INGOT_FORMATS_TENSORS_TENSOR_FILE_H_
