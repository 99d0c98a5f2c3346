// How a kernel's pointwise operations touch memory, and what they cost: what emitters plan by.

#ifndef INGOT_COMPILER_CODEGEN_CPU_ACCESS_H_
#define INGOT_COMPILER_CODEGEN_CPU_ACCESS_H_

#include "compiler/codegen/cpu/code.h"
#include "ops/ops.h"

namespace ingot::cpu {

// The operand of the kernel that `tensor` is a view of, and where the element at `index` lies in
// it.
struct Location {
  mlir::BlockArgument operand;
  Dim offset;

  Address Base(Code& code) const { return code.Buffer(operand.getArgNumber(), ElementOf(operand)); }
};
Location Locate(mlir::Value tensor, Index index);

// How many loads and guards in computing `tensor` would go lane by lane along `position`.
int64_t CountScatteredReads(mlir::Value tensor, const Index& index, const Dim& position);

// How many of the last axes of `tensor`, at least one and at most `most`, vectors best run across.
size_t ChooseVectorAxes(mlir::Value tensor, size_t most, int64_t lanes);

// The instructions that the pointwise operations of `kernel` take for each vector.
int64_t PointwiseInstructions(KernelOp kernel);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_ACCESS_H_
