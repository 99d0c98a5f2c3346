#include "compiler/frontend/text/graph_checks.h"

#include "base/option.h"

namespace ingot::frontend {
namespace {

using mlir::func::FuncOp;

Status CheckForm(FuncOp function) {
  const auto is_tensor = [](mlir::Type type) { return mlir::isa<TensorType>(type); };
  const auto is_ours = [](mlir::Operation& op) { return mlir::isa<IngotDialect>(op.getDialect()); };
  if (!function.getBody().hasOneBlock() || !llvm::all_of(function.getArgumentTypes(), is_tensor) ||
      !llvm::all_of(function.getResultTypes(), is_tensor) ||
      !llvm::all_of(function.front().without_terminator(), is_ours)) {
    return BadInput("@{} must be one block of graph operations on tensors",
                    function.getName().str());
  }
  for (const unsigned argument : llvm::seq(function.getNumArguments())) {
    if (NextOf(function, argument) >= function.getNumResults()) {
      return BadInput("@{} has no result to follow argument {}", function.getName().str(),
                      argument);
    }
    if (ParameterOf(function, argument)) {
      return BadInput("this is one entry point of a training bundle; compile the model instead");
    }
  }
  if (kLayoutsAttribute.Of(function) || !function.getOps<CollectiveOp>().empty()) {
    return BadInput("this is one rank's program; compile a graph from before the pass `shard`");
  }
  return {};
}

// Adds `function` and all that it calls to `reached`.
Status CheckCalls(FuncOp function, llvm::SetVector<FuncOp>& reached) {
  if (!reached.insert(function)) return BadInput("@{} is called twice", function.getName().str());
  INGOT_RETURN_IF_ERROR(CheckForm(function));
  for (mlir::Operation& op : function.front()) {
    for (FuncOp callee : CalleesOf(&op)) {
      INGOT_RETURN_IF_ERROR(CheckCalls(callee, reached));
      const unsigned carried = mlir::isa<WhileOp>(op) ? op.getNumResults() : 0;
      for (const unsigned argument : llvm::seq(callee.getNumArguments())) {
        callee.removeArgAttr(argument, kNextAttribute.name);
        if (argument < carried) SetNext(callee, argument, argument);
      }
    }
  }
  return {};
}

Status CheckNames(FuncOp function) {
  std::set<std::string> inputs;
  for (const unsigned argument : llvm::seq(function.getNumArguments())) {
    const std::string name = ArgumentName(function, argument);
    if (!inputs.insert(name).second) return BadInput("two inputs have the name '{}'", name);
  }
  std::set<std::string> outputs;
  for (const unsigned result : llvm::seq(function.getNumResults())) {
    const std::string name = ResultName(function, result);
    if (!outputs.insert(name).second) return BadInput("two outputs have the name '{}'", name);
  }
  return {};
}

}  // namespace

Result<llvm::SetVector<FuncOp>> CheckFunction(FuncOp function) {
  llvm::SetVector<FuncOp> reached;
  INGOT_RETURN_IF_ERROR(CheckCalls(function, reached));
  INGOT_RETURN_IF_ERROR(CheckNames(function));
  std::vector<Dim> bound = InnerSymbols(function);
  for (const mlir::Value input : function.getArguments()) llvm::append_range(bound, ShapeOf(input));
  for (const FuncOp part : reached) {
    for (const Dim& symbol : SymbolsIn(part)) {
      // A body may know tighter bounds.
      const auto binds = [&](const Dim& other) {
        return part == function
                   ? other == symbol
                   : other.AsSymbol() && other.AsSymbol()->name == symbol.AsSymbol()->name;
      };
      if (llvm::none_of(bound, binds)) {
        return BadInput("no input has the dimension {}", symbol.ToString(/*with_bounds=*/true));
      }
    }
  }
  return reached;
}

Status CheckWeights(FuncOp function, const Weights& weights) {
  for (WeightOp weight : function.getOps<WeightOp>()) {
    if (weight->use_empty()) continue;
    const std::string name = weight.getName().str();
    const auto found = weights.find(name);
    if (found == weights.end()) {
      return BadInput("there is no weight '{}'; give a safetensors file that has it with {}", name,
                      Option("weights"));
    }
    const Shape shape(found->second.sizes().begin(), found->second.sizes().end());
    const auto stored = TensorType::get(function.getContext(), found->second.type(), shape);
    if (stored != TypeOf(weight)) {
      return BadInput("the graph declares the weight '{}' as {}, and its file has {}", name,
                      ToString(TypeOf(weight)), ToString(stored));
    }
  }
  return {};
}

}  // namespace ingot::frontend
