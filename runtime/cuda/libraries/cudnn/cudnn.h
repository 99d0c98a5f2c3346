// Convolution and fused attention through cuDNN 9.

#ifndef INGOT_RUNTIME_CUDA_LIBRARIES_CUDNN_CUDNN_H_
#define INGOT_RUNTIME_CUDA_LIBRARIES_CUDNN_CUDNN_H_

#include <memory>

#include "base/status.h"
#include "runtime/cuda/libraries/library.h"

namespace ingot::cuda {

Result<std::unique_ptr<Library>> LoadCudnn();

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_LIBRARIES_CUDNN_CUDNN_H_
