// The scalar functions of `map` and of reductions, as code.

#ifndef INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_FUNCTIONS_H_
#define INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_FUNCTIONS_H_

#include "compiler/codegen/cpu/language/code.h"
#include "ops/ops.h"

namespace ingot::cpu {

// `fn` of operands of `type`, not yet rounded to it. Not for casts.
Val EmitFn(Code& code, Fn fn, ElementType type, llvm::ArrayRef<Val> operands);
// Any `fn`, whose last operand is of the type `from`, rounded to `to`.
Val EmitMap(Code& code, Fn fn, ElementType from, ElementType to, llvm::ArrayRef<Val> operands);
Val EmitCast(Code& code, Val value, ElementType from, ElementType to);
Val EmitScalar(Code& code, const HostTensor& scalar);

// Roughly how many instructions an operation takes for each vector of its result.
int64_t InstructionsFor(mlir::Operation* op);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_FUNCTIONS_H_
