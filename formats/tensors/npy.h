// NumPy's .npy and .npz files.
//
// NumPy has no bf16, so that type is written and read as `V2`, which is how the ml_dtypes package
// saves it.

#ifndef INGOT_FORMATS_TENSORS_NPY_H_
#define INGOT_FORMATS_TENSORS_NPY_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "formats/tensors/npy_header.h"
#include "formats/tensors/tensor.h"
#include "formats/tensors/zip.h"

namespace ingot {

// The tensor has no name.
Result<Tensor> ParseNpy(const SharedBytes& file);
Result<std::vector<Tensor>> ParseNpz(const SharedBytes& file);

// The steps of those, for reading an array a part at a time. The members are named as the arrays.
Result<std::vector<PackedZipMember>> ListNpz(const SharedBytes& file);
Result<uint64_t> NpyDataBytes(const NpyHeader& header, uint64_t file_bytes);
// The data as kernels read it: little-endian, row-major and aligned to its elements.
Result<SharedBytes> ToNativeLayout(const NpyHeader& header, const SharedBytes& data);

// These write straight from the tensors' memory, and the file appears whole or not at all.
Status WriteNpy(const std::string& path, const TensorView& tensor);
Status WriteNpz(const std::string& path, std::span<const TensorView> tensors);

}  // namespace ingot

#endif  // INGOT_FORMATS_TENSORS_NPY_H_
