// Restates a kernel as one call of cuBLASLt or cuDNN.

#ifndef INGOT_COMPILER_DRIVER_MANIFEST_LIBRARY_CALL_H_
#define INGOT_COMPILER_DRIVER_MANIFEST_LIBRARY_CALL_H_

#include <optional>
#include <span>

#include "compiler/driver/manifest/expression_table.h"
#include "formats/manifest/manifest.h"
#include "ops/ops.h"

namespace ingot {

// Nothing unless a call can do all of the kernel's work. `buffers` are those of its step.
std::optional<manifest::LibraryCall> DescribeLibraryCall(
    KernelOp kernel, std::span<const manifest::BufferId> buffers, ExpressionTable& expressions);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_MANIFEST_LIBRARY_CALL_H_
