// Matmuls through cuBLASLt 12 or 13.

#ifndef INGOT_RUNTIME_CUDA_LIBRARIES_CUBLAS_LT_H_
#define INGOT_RUNTIME_CUDA_LIBRARIES_CUBLAS_LT_H_

#include <memory>

#include "base/status.h"
#include "runtime/cuda/driver/driver.h"
#include "runtime/cuda/libraries/library.h"

namespace ingot::cuda {

// Takes the latest version that `driver` supports.
Result<std::unique_ptr<Library>> LoadCublasLt(const Driver& driver);

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_LIBRARIES_CUBLAS_LT_H_
