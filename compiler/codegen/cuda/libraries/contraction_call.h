// Matmuls, convolutions and their gradients as library calls.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_LIBRARIES_CONTRACTION_CALL_H_
#define INGOT_COMPILER_CODEGEN_CUDA_LIBRARIES_CONTRACTION_CALL_H_

#include <optional>

#include "compiler/codegen/cuda/code.h"
#include "compiler/codegen/cuda/libraries/library_call.h"

namespace ingot::cuda {

// Nothing unless a call can do all of the kernel's work.
std::optional<LibraryCall> DescribeContraction(KernelOp kernel);

// The preparing round of such a call, which widens a quantised matrix.
void PrepareContraction(Code& code, const LibraryCall& call);

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_LIBRARIES_CONTRACTION_CALL_H_
