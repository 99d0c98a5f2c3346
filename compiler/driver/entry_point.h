// Describes a scheduled graph to the runtime: its ports, its buffers and its steps.

#ifndef INGOT_COMPILER_DRIVER_ENTRY_POINT_H_
#define INGOT_COMPILER_DRIVER_ENTRY_POINT_H_

#include <map>
#include <string>

#include "compiler/driver/kernel_set.h"
#include "formats/manifest.h"

namespace ingot {

using WeightSections = std::map<std::string, manifest::SectionId, std::less<>>;

manifest::EntryPoint DescribeEntryPoint(mlir::func::FuncOp function, const Backend& backend,
                                        const KernelSet& kernels, const WeightSections& weights);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_ENTRY_POINT_H_
