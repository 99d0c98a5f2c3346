// How a model is laid out as an MLIR module.
//
// The function @predict is the graph. Each of its arguments and results carries its name in the
// model as `ingot.name`. Every symbol in it is the whole of some input's dimension.

#ifndef INGOT_OPS_MODEL_H_
#define INGOT_OPS_MODEL_H_

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "ops/ops.h"

namespace ingot {

inline constexpr llvm::StringLiteral kPredictFunction = "predict";
// Has no arguments, and computes the weights that @predict reads from those of the model.
inline constexpr llvm::StringLiteral kPrepareFunction = "prepare";

inline constexpr llvm::StringLiteral kNameAttribute = "ingot.name";
// On @predict: the names of the model's inputs that became constants.
inline constexpr llvm::StringLiteral kFrozenAttribute = "ingot.frozen";
// On the module: the path of the ONNX file that holds its weights.
inline constexpr llvm::StringLiteral kSourceAttribute = "ingot.source";

struct Graph {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  Weights weights;
};

inline void LoadGraphDialects(mlir::MLIRContext& context) {
  context.loadDialect<IngotDialect, mlir::func::FuncDialect>();
}

// Text that gives none has the names "input0", "output0", ...
std::string ArgumentName(mlir::func::FuncOp function, unsigned position);
std::string ResultName(mlir::func::FuncOp function, unsigned position);

// The symbols in a function or a kernel, sorted. A kernel takes their values in this order.
std::vector<Dim> SymbolsIn(mlir::Operation* op);

}  // namespace ingot

#endif  // INGOT_OPS_MODEL_H_
