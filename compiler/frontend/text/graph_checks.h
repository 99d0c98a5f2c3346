// What other front ends guarantee, and a graph that comes as text may lack.

#ifndef INGOT_COMPILER_FRONTEND_TEXT_GRAPH_CHECKS_H_
#define INGOT_COMPILER_FRONTEND_TEXT_GRAPH_CHECKS_H_

#include "llvm/ADT/SetVector.h"
#include "ops/model.h"

namespace ingot::frontend {

// Checks a function and all that it calls, and gives those.
Result<llvm::SetVector<mlir::func::FuncOp>> CheckFunction(mlir::func::FuncOp function);

// Each weight that the function reads must be among `weights`, with the type and shape that it
// declares.
Status CheckWeights(mlir::func::FuncOp function, const Weights& weights);

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_TEXT_GRAPH_CHECKS_H_
