// Makes one kernel of many that differ only in where they read or write a window.
//
// An unrolled loop has such a kernel for each step, and a long `concat` or split one for each part.
// The starts that differ become derived symbols, which each launch passes as arguments.

#ifndef INGOT_COMPILER_DRIVER_KERNELS_SHARED_OFFSETS_H_
#define INGOT_COMPILER_DRIVER_KERNELS_SHARED_OFFSETS_H_

#include "ops/model.h"

namespace ingot {

void PassOffsetsAsArguments(mlir::ModuleOp module);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_KERNELS_SHARED_OFFSETS_H_
