// Weights that are picked from a stack as the model runs, as an expert's are: one row of a
// constant, at a position that is a symbol.

#ifndef INGOT_COMPILER_PASSES_LOWERING_STACKED_WEIGHTS_H_
#define INGOT_COMPILER_PASSES_LOWERING_STACKED_WEIGHTS_H_

#include "compiler/passes/rewrite.h"

namespace ingot {

// Whether a matmul's operand will be ready when the model runs: it is a constant, or is computed
// from constants and from such rows at one position.
bool IsWeight(mlir::Value value, Constants& constants);

// Where a matmul's operand is computed from such rows, computes it for all rows and picks last.
// That work is then constant.
void PrepareWholeStacks(mlir::func::FuncOp function);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_LOWERING_STACKED_WEIGHTS_H_
