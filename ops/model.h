// How a model is laid out as an MLIR module.
//
// The function @predict is the graph. Each of its arguments and results carries its name in the
// model as `ingot.name`. A symbol is the whole of some argument's dimension, or else an operation
// of control_ops.td binds it. Those operations may call further functions.

#ifndef INGOT_OPS_MODEL_H_
#define INGOT_OPS_MODEL_H_

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "ops/attribute_keys.h"
#include "ops/ops.h"

namespace ingot {

inline constexpr llvm::StringLiteral kPredictFunction = "predict";
// Has no arguments, and computes the weights that @predict reads from those of the model.
inline constexpr llvm::StringLiteral kPrepareFunction = "prepare";

// The name of the symbol that holds the rank's number. It starts with kRankPrefix.
inline constexpr std::string_view kRankSymbol = "#rank";

// By name. Each expression uses only symbols that are not derived.
std::map<std::string, Dim> DerivedSymbols(mlir::ModuleOp module);

// See kCompiledInAttribute.
bool IsCompiledIn(mlir::ModuleOp module, std::string_view weight);
void MarkCompiledIn(mlir::ModuleOp module, std::string_view weight);

struct Graph {
  Graph Clone() const { return {module.get().clone(), weights}; }
  mlir::func::FuncOp predict() const {
    return module.get().lookupSymbol<mlir::func::FuncOp>(kPredictFunction);
  }

  mlir::OwningOpRef<mlir::ModuleOp> module;
  Weights weights;
};

inline void LoadGraphDialects(mlir::MLIRContext& context) {
  context.loadDialect<IngotDialect, mlir::func::FuncDialect>();
}

// Text that gives none has the names "input0", "output0", ...
std::string ArgumentName(mlir::func::FuncOp function, unsigned position);
std::string ResultName(mlir::func::FuncOp function, unsigned position);

// The attributes of an argument or a result that has only a name.
mlir::DictionaryAttr PortNamed(std::string_view name, mlir::MLIRContext* context);

std::optional<unsigned> NextOf(mlir::func::FuncOp function, unsigned argument);
std::optional<unsigned> ParameterOf(mlir::func::FuncOp function, unsigned argument);
void SetNext(mlir::func::FuncOp function, unsigned argument, unsigned result);

// Makes the function's type that of its block's arguments and of what it returns.
void UpdateType(mlir::func::FuncOp function);

// The functions that `op` calls, in the order in which it names them.
std::vector<mlir::func::FuncOp> CalleesOf(mlir::Operation* op);
// The functions that run when the model does: all but @prepare.
std::vector<mlir::func::FuncOp> RunningFunctions(mlir::ModuleOp module);

// Whether a call starts in the function: it is @predict, or a copy of that for some sizes.
inline bool IsEntry(mlir::func::FuncOp function) {
  return function.getName() == kPredictFunction || kGuardAttribute.Of(function);
}

// Whether symbols may have other values after `op` than before.
inline bool MayBindSymbols(mlir::Operation* op) {
  return mlir::isa<ReadOp, LetOp, IfOp, WhileOp>(op);
}

// The symbols that operations bind, in `function` and all that it calls.
std::vector<Dim> InnerSymbols(mlir::func::FuncOp function);

// Replaces symbols throughout the types and attributes in `op`, as Dim::Substitute does.
void SubstituteSymbols(mlir::Operation* op,
                       const std::function<std::optional<Dim>(const Dim::Atom&)>& replacement);

// The symbols in a function or a kernel, sorted. A kernel takes their values in this order.
std::vector<Dim> SymbolsIn(mlir::Operation* op);

}  // namespace ingot

#endif  // INGOT_OPS_MODEL_H_
