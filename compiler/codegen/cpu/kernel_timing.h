// Times a kernel on this processor, in the worker's own process.

#ifndef INGOT_COMPILER_CODEGEN_CPU_KERNEL_TIMING_H_
#define INGOT_COMPILER_CODEGEN_CPU_KERNEL_TIMING_H_

#include "compiler/codegen/access.h"
#include "compiler/target/cpu.h"
#include "ops/ops.h"

namespace ingot::cpu {

// The time of `kernel`, with the limits that it carries, over its time with the usual ones. The two
// take turns on one thread, on operands of zeros. Dynamic sizes take a typical value.
Result<double> RaceBlockings(KernelOp kernel, const Target& target);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_KERNEL_TIMING_H_
