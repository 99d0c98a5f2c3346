// When it pays to fuse no more than cuBLASLt or cuDNN can take.

#ifndef INGOT_COMPILER_PASSES_FUSION_LIBRARIES_H_
#define INGOT_COMPILER_PASSES_FUSION_LIBRARIES_H_

#include "compiler/target/description.h"
#include "ops/ops.h"

namespace ingot {

// Whether `op` is an anchor on which a library gains more than a further launch costs.
bool LibraryWins(mlir::Operation* op);

// Whether a library may run the kernel, which can then take on no further work.
bool IsForLibrary(KernelOp kernel, const TargetDescription& target);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_FUSION_LIBRARIES_H_
