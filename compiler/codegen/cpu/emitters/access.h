// How a kernel's pointwise operations touch memory, and what they cost: what emitters plan by.

#ifndef INGOT_COMPILER_CODEGEN_CPU_EMITTERS_ACCESS_H_
#define INGOT_COMPILER_CODEGEN_CPU_EMITTERS_ACCESS_H_

#include "compiler/codegen/access.h"
#include "compiler/codegen/cpu/language/code.h"
#include "ops/ops.h"

namespace ingot::cpu {

// The start of the operand in which `location` lies.
inline Address BaseOf(Code& code, const Location& location) {
  return code.Buffer(location.operand.getArgNumber(), ElementOf(location.operand));
}

// For an anchor's operand that has an even stride along every axis: that stride, and the address of
// an element, which may lie outside the tensor.
Dim StrideAlong(mlir::Value tensor, size_t axis);
Address AddressByStrides(Code& code, mlir::Value tensor, const Index& index);
// The same for a tensor that may be widened from what lies there. It is good only for a prefetch.
Address AddressInSource(Code& code, mlir::Value tensor, const Index& index);

// Whether `tensor` may be too large to be in the second-level cache when a kernel starts.
bool IsFarAway(mlir::Value tensor);

// How many of the last axes of `tensor`, at least one and at most `most`, vectors best run across.
size_t ChooseVectorAxes(mlir::Value tensor, size_t most, int64_t lanes);

// The instructions that the pointwise operations of `kernel` take for each vector.
int64_t PointwiseInstructions(KernelOp kernel);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_EMITTERS_ACCESS_H_
