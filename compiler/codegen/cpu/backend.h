// From a kernel to machine code: the part of a compile that runs in a worker.

#ifndef INGOT_COMPILER_CODEGEN_CPU_BACKEND_H_
#define INGOT_COMPILER_CODEGEN_CPU_BACKEND_H_

#include <string>

#include "compiler/codegen/access.h"
#include "compiler/target/cpu.h"
#include "ops/ops.h"

namespace ingot::cpu {

// How far to go. All but the last give text.
enum class Output : uint8_t { kMlir, kAssembly, kObject };

// Loads the dialects that kernels are emitted in.
void PrepareContext(mlir::MLIRContext& context);

// `target` without the extensions that the kernel has no use for. Its code needs no more.
Target LeastTarget(KernelOp kernel, const Target& target);

// The object file exports the kernel as `name`. Without `optimize`, LLVM does the least that it
// can.
Result<std::string> CompileKernel(KernelOp kernel, const std::string& name, const Target& allowed,
                                  bool optimize = true, Output output = Output::kObject);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_BACKEND_H_
