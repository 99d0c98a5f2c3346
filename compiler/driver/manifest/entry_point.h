// Describes a scheduled graph to the runtime: its ports, its buffers and its steps.

#ifndef INGOT_COMPILER_DRIVER_MANIFEST_ENTRY_POINT_H_
#define INGOT_COMPILER_DRIVER_MANIFEST_ENTRY_POINT_H_

#include "compiler/driver/kernels/kernel_set.h"
#include "compiler/driver/manifest/buffer_table.h"
#include "formats/manifest/manifest.h"

namespace ingot {

manifest::EntryPoint DescribeEntryPoint(mlir::func::FuncOp function, const Backend& backend,
                                        const KernelSet& kernels, const WeightSections& weights);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_MANIFEST_ENTRY_POINT_H_
