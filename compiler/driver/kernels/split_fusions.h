// Undoes the fusion of chosen kernels in a graph that has been through all passes.

#ifndef INGOT_COMPILER_DRIVER_KERNELS_SPLIT_FUSIONS_H_
#define INGOT_COMPILER_DRIVER_KERNELS_SPLIT_FUSIONS_H_

#include "compiler/passes/pipeline.h"

namespace ingot {

// Whether the kernel would be more than one at -O0.
bool IsFusion(KernelOp kernel);

// Gives each operation in `fusions` a kernel of its own, and plans memory anew. The other kernels
// keep their source, but no KernelOp in `module` stays valid.
Status SplitFusions(mlir::ModuleOp module, llvm::ArrayRef<KernelOp> fusions,
                    const TargetDescription& target);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_KERNELS_SPLIT_FUSIONS_H_
