#include "ops/evaluator/interpreter.h"

#include "llvm/ADT/TypeSwitch.h"
#include "ops/evaluator/evaluator.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::func::FuncOp;

class Interpreter {
 public:
  Interpreter(const Weights& weights, SymbolValues symbols)
      : weights_(weights), symbols_(std::move(symbols)) {}

  // Of a function or a kernel.
  Result<HostTensors> Call(mlir::Operation* function, const HostTensors& arguments) {
    mlir::Block& body = function->getRegion(0).front();
    // Each tensor, and how many uses it has left.
    llvm::DenseMap<mlir::Value, std::pair<HostTensor, size_t>> alive;
    const auto keep = [&](mlir::ValueRange values, const HostTensors& tensors) {
      for (const auto [value, tensor] : llvm::zip(values, tensors)) {
        if (!value.use_empty()) alive.try_emplace(value, tensor, value.getNumUses());
      }
    };
    keep(body.getArguments(), arguments);
    for (Operation* op = &body.front();; op = op->getNextNode()) {
      HostTensors operands;
      for (const mlir::Value operand : op->getOperands()) {
        auto& [tensor, uses] = alive.find(operand)->second;
        operands.push_back(tensor);
        if (--uses == 0) alive.erase(operand);
      }
      if (op == body.getTerminator()) return operands;
      INGOT_ASSIGN_OR_RETURN(const HostTensors results, Run(op, std::move(operands)));
      keep(op->getResults(), results);
    }
  }

 private:
  Result<HostTensors> Run(Operation* op, HostTensors operands) {
    if (auto branch = mlir::dyn_cast<IfOp>(op)) {
      return Call(CalleesOf(op)[Holds(branch.getCondition()) ? 0 : 1], operands);
    }
    if (auto loop = mlir::dyn_cast<WhileOp>(op)) return Repeat(loop, std::move(operands));
    if (mlir::isa<KernelOp>(op)) return Call(op, operands);
    if (mlir::isa<JournalOp>(op)) return HostTensors{operands.front()};
    if (auto graph_op = mlir::dyn_cast<GraphOp>(op)) {
      if (op->use_empty()) return HostTensors();
      INGOT_ASSIGN_OR_RETURN(HostTensor result,
                             EvaluateOne(graph_op, {std::move(operands), symbols_, weights_}));
      return HostTensors{std::move(result)};
    }
    const Status status =
        llvm::TypeSwitch<Operation*, Status>(op)
            .Case([&](RequireOp require) { return Check(require); })
            .Case([&](LetOp let) { return Bind(let.getSymbols(), Resolve(let.getValues())); })
            .Case(
                [&](ReadOp read) { return Bind(read.getSymbol(), {operands[0].Get<int64_t>(0)}); })
            .Default(BadInput("a gradient has no plain evaluation"));
    INGOT_RETURN_IF_ERROR(AtNodes(status, op));
    return HostTensors();
  }

  Result<HostTensors> Repeat(WhileOp loop, HostTensors arguments) {
    const FuncOp body = CalleesOf(loop).front();
    while (Holds(loop.getCondition())) {
      INGOT_ASSIGN_OR_RETURN(const HostTensors next, Call(body, arguments));
      std::ranges::copy(next, arguments.begin());
      INGOT_RETURN_IF_ERROR(AtNodes(Bind(loop.getSymbols(), Resolve(loop.getValues())), loop));
    }
    arguments.erase(arguments.begin() + loop.getNumResults(), arguments.end());
    return arguments;
  }

  Sizes Resolve(Dims dims) const { return Evaluation{{}, symbols_, weights_}.Resolve(dims); }
  bool Holds(Dims condition) const { return Resolve(condition)[0] != 0; }

  Status Check(RequireOp require) const {
    return llvm::all_equal(Resolve(require.getSides())) ? Status()
                                                        : BadInput("{}", require.Complaint());
  }

  Status Bind(Dims symbols, const Sizes& values) {
    for (const auto [symbol, value] : llvm::zip(symbols, values)) {
      const auto [min, max] = symbol.range();
      if (value < min || value > max) {
        return BadInput("a size is {}, but must be from {} to {}", value, min, max);
      }
      symbols_[symbol.AsSymbol()->name] = value;
    }
    return {};
  }

  const Weights& weights_;
  SymbolValues symbols_;
};

}  // namespace

Result<HostTensors> Interpret(FuncOp function, const HostTensors& arguments,
                              const Weights& weights) {
  SymbolValues symbols;
  for (const Dim& symbol : InnerSymbols(function)) {
    symbols[symbol.AsSymbol()->name] = symbol.range().min;
  }
  for (const auto [argument, tensor] : llvm::zip_equal(function.getArguments(), arguments)) {
    for (const auto [dim, size] : llvm::zip_equal(ShapeOf(argument), tensor.sizes())) {
      if (const Dim::Atom* symbol = dim.AsSymbol()) symbols[symbol->name] = size;
    }
  }
  return Interpreter(weights, std::move(symbols)).Call(function, arguments);
}

}  // namespace ingot
