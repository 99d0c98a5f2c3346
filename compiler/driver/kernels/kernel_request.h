// What the compiler asks of a worker: a kernel's source under a line that says how to compile it.
//
//   // cpu:x86-64-v4 optimized
//   func.func @kernel(...
//
// The object file or CUBIN depends on nothing else, so the request is also the key in the cache.
// That is why a CUDA heading names the version of NVRTC: "// cuda:sm_90 nvrtc-12.9 optimized".

#ifndef INGOT_COMPILER_DRIVER_KERNELS_KERNEL_REQUEST_H_
#define INGOT_COMPILER_DRIVER_KERNELS_KERNEL_REQUEST_H_

#include <string>
#include <string_view>

#include "compiler/codegen/cpu/backend.h"

namespace ingot {

// `toolchain` is the name of a target, and whatever else its back end adds.
std::string KernelRequest(KernelOp kernel, std::string_view toolchain, bool optimize = true);

// Asks for the time of `kernel` over that of its usual blocking, as text. The heading names this
// processor, on which the answer depends: "// cpu:x86-64-v4 znver4 raced".
std::string RaceRequest(KernelOp kernel, std::string_view target);

// The symbol that the request's object file exports.
std::string KernelName(std::string_view request);

// Whether text from outside the compiler is a request, and if not, why.
Status CheckRequest(std::string_view request);

// `context` must have been through cpu::PrepareContext. For CUDA, any stage short of the last gives
// the CUDA source.
Result<std::string> FulfilRequest(std::string_view request, mlir::MLIRContext& context,
                                  cpu::Output output = cpu::Output::kObject);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_KERNELS_KERNEL_REQUEST_H_
