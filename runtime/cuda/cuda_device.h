// One workspace's use of a GPU: a stream, staging for inputs and outputs, and the kernels' faults.

#ifndef INGOT_RUNTIME_CUDA_CUDA_DEVICE_H_
#define INGOT_RUNTIME_CUDA_CUDA_DEVICE_H_

#include <memory>

#include "base/status.h"
#include "runtime/device.h"

namespace ingot::cuda {

class CudaProgram;

Result<std::unique_ptr<Device>> OpenCudaDevice(const CudaProgram& program);

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_CUDA_DEVICE_H_
