// A kernel as CUDA C++ that needs no header. Its calling convention is in formats/abi/cuda_abi.h.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_SOURCE_H_
#define INGOT_COMPILER_CODEGEN_CUDA_SOURCE_H_

#include <string>

#include "ops/ops.h"

namespace ingot::cuda {

// The files in device/, and then the kernel. `kernel` must have come through KernelSource, so that
// its symbols' names are identifiers. Several such texts may be joined into one.
std::string PrintKernel(KernelOp kernel, const std::string& name);

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_SOURCE_H_
