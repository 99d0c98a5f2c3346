// How a model is laid out as an MLIR module.
//
// The function @predict is the graph. Each of its arguments and results carries its name in the
// model as `ingot.name`. A symbol is the whole of some argument's dimension, or else an operation
// of control_ops.td binds it. Those operations may call further functions.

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
// On an argument: the position of the result that takes its place in the next call. In @predict
// such an argument is a state, and neither it nor that result is seen by the caller.
inline constexpr llvm::StringLiteral kNextAttribute = "ingot.next";
// On an argument of @predict: its position among a training bundle's parameters. It is no input,
// and no state either: its next value, if it has one, is seen by every entry point.
inline constexpr llvm::StringLiteral kParameterAttribute = "ingot.parameter";
// On @predict: the names of the model's inputs that became constants.
inline constexpr llvm::StringLiteral kFrozenAttribute = "ingot.frozen";
// On the module: the path of the ONNX file that holds its weights.
inline constexpr llvm::StringLiteral kSourceAttribute = "ingot.source";

// The rest are set by the pass `shard`.
// On the module: pairs of a symbol and the expression that it stands for, over other symbols.
inline constexpr llvm::StringLiteral kDerivedAttribute = "ingot.derived";
// On an argument or a result of @predict that is a rank's share: the shape of the whole, and the
// four numbers of each manifest::Cut.
inline constexpr llvm::StringLiteral kWholeAttribute = "ingot.whole";
inline constexpr llvm::StringLiteral kCutsAttribute = "ingot.cuts";
// On @predict: the three texts of each manifest::TensorLayout.
inline constexpr llvm::StringLiteral kLayoutsAttribute = "ingot.layouts";
// The name of the symbol that holds the rank's number. It starts with kRankPrefix.
inline constexpr std::string_view kRankSymbol = "#rank";

// By name. Each expression uses only symbols that are not derived.
std::map<std::string, Dim> DerivedSymbols(mlir::ModuleOp module);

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

std::optional<unsigned> NextOf(mlir::func::FuncOp function, unsigned argument);
std::optional<unsigned> ParameterOf(mlir::func::FuncOp function, unsigned argument);
void SetNext(mlir::func::FuncOp function, unsigned argument, unsigned result);

// Makes the function's type that of its block's arguments and of what it returns.
void UpdateType(mlir::func::FuncOp function);

// The functions that `op` calls, in the order in which it names them.
std::vector<mlir::func::FuncOp> CalleesOf(mlir::Operation* op);
// The functions that run when the model does: all but @prepare.
std::vector<mlir::func::FuncOp> RunningFunctions(mlir::ModuleOp module);

// Whether symbols may have other values after `op` than before.
inline bool MayBindSymbols(mlir::Operation* op) {
  return mlir::isa<ReadOp, LetOp, IfOp, WhileOp>(op);
}

// The symbols that operations bind, in `function` and all that it calls.
std::vector<Dim> InnerSymbols(mlir::func::FuncOp function);

// The symbols in a function or a kernel, sorted. A kernel takes their values in this order.
std::vector<Dim> SymbolsIn(mlir::Operation* op);

}  // namespace ingot

#endif  // INGOT_OPS_MODEL_H_
