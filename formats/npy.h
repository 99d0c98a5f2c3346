// NumPy's .npy and .npz files.
//
// NumPy has no bf16, so that type is written and read as `V2`, which is how the ml_dtypes package
// saves it.

#ifndef INGOT_FORMATS_NPY_H_
#define INGOT_FORMATS_NPY_H_

#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "formats/tensor.h"

namespace ingot {

// The tensor has no name. Its data stays mapped unless its byte order, element order or alignment
// has to change.
Result<Tensor> ReadNpy(const std::string& path);
Result<std::vector<Tensor>> ReadNpz(const std::string& path);

// These write straight from the tensors' memory, and the file appears whole or not at all.
Status WriteNpy(const std::string& path, const TensorView& tensor);
Status WriteNpz(const std::string& path, std::span<const TensorView> tensors);

}  // namespace ingot

#endif  // INGOT_FORMATS_NPY_H_
