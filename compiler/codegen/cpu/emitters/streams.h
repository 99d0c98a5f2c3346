// Loops and rows go through large tensors in order, and memory sets their pace. They ask for their
// operands early, since the processor's own prefetcher starts anew at each page. And they write a
// result that no cache could keep straight to memory, which spares reading its lines first.

#ifndef INGOT_COMPILER_CODEGEN_CPU_EMITTERS_STREAMS_H_
#define INGOT_COMPILER_CODEGEN_CPU_EMITTERS_STREAMS_H_

#include "compiler/codegen/cpu/language/code.h"
#include "ops/ops.h"

namespace ingot::cpu {

// As Code::Load, from an operand of `kernel`.
Val LoadOperand(Code& code, KernelOp kernel, mlir::Value operand, Address address,
                const Lanes& lanes);

// As Code::Store, into a result of `kernel`. The first lane goes to the element at `offset`.
void StoreResult(Code& code, KernelOp kernel, unsigned result, Address address, const Dim& offset,
                 Val elements, Val mask);

// A row is read in one pass of several, and memory would idle during the others. So all passes call
// this, with an offset that goes through the row once.
void PrefetchLaterRow(Code& code, KernelOp kernel, const Dim& offset);

// After the last task of a call.
void FinishStores(Code& code, KernelOp kernel);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_EMITTERS_STREAMS_H_
