// A kernel on its own, as text: what a worker compiles, and what the cache is keyed by.

#ifndef INGOT_COMPILER_CODEGEN_KERNEL_SOURCE_H_
#define INGOT_COMPILER_CODEGEN_KERNEL_SOURCE_H_

#include <string>
#include <string_view>
#include <vector>

#include "ops/model.h"
#include "ops/reads.h"

namespace ingot {

// Holds no name from the model, so kernels that do the same work have the same text.
std::string KernelSource(KernelOp kernel);

struct ParsedKernel {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  KernelOp kernel;
};
Result<ParsedKernel> ParseKernelSource(std::string_view source, mlir::MLIRContext& context);

// The names of the model's nodes that the kernel computes.
std::vector<std::string> NodesOf(KernelOp kernel);

// The operations that check indices or may fail, in the order by which a fault refers to them.
std::vector<mlir::Operation*> ChecksOf(KernelOp kernel);

}  // namespace ingot

#endif  // INGOT_COMPILER_CODEGEN_KERNEL_SOURCE_H_
