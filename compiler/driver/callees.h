// Where a program can call the kernels of a user's library.

#ifndef INGOT_COMPILER_DRIVER_CALLEES_H_
#define INGOT_COMPILER_DRIVER_CALLEES_H_

#include <span>
#include <string_view>

#include "formats/manifest/manifest.h"
#include "ops/model.h"

namespace ingot {

// Refuses a call for a target that the library was not built for: any but this machine's kind.
Status CheckCallees(std::span<const mlir::func::FuncOp> functions, std::string_view target);

// Makes a runtime that cannot carry out the program's calls refuse it.
void RequireCalleeAbi(manifest::Program& program);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_CALLEES_H_
