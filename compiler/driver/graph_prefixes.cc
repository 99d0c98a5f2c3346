#include "compiler/driver/graph_prefixes.h"

#include "compiler/passes/rewrite.h"
#include "mlir/IR/IRMapping.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::func::FuncOp;

void FindReached(FuncOp function, llvm::DenseSet<Operation*>& reached) {
  reached.insert(function);
  for (Operation& op : function.front()) {
    for (const FuncOp callee : CalleesOf(&op)) FindReached(callee, reached);
  }
}

}  // namespace

std::vector<Operation*> NodeEnds(const Graph& graph) {
  auto predict = graph.module.get().lookupSymbol<FuncOp>(kPredictFunction);
  std::vector<Operation*> ends;
  for (Operation& op : predict.front().without_terminator()) {
    if (!ends.empty() && ends.back()->getLoc() == op.getLoc()) ends.pop_back();
    ends.push_back(&op);
  }
  return ends;
}

Graph PrefixUpTo(const Graph& graph, Operation* last) {
  mlir::IRMapping copies;
  Graph prefix{mlir::cast<mlir::ModuleOp>(graph.module.get()->clone(copies)), graph.weights};
  Operation* first_dropped = copies.lookup(last->getNextNode());
  auto predict = first_dropped->getParentOfType<FuncOp>();
  mlir::Block& block = predict.front();

  const auto is_dropped = [&](Operation* op) { return !op->isBeforeInBlock(first_dropped); };
  Constants constants;
  std::vector<mlir::Value> alive;
  for (Operation& op : llvm::make_range(block.begin(), first_dropped->getIterator())) {
    for (const mlir::Value value : op.getResults()) {
      if (llvm::any_of(value.getUsers(), is_dropped) && !constants.Contains(value)) {
        alive.push_back(value);
      }
    }
  }
  while (&block.back() != first_dropped) block.back().erase();
  first_dropped->erase();
  mlir::OpBuilder::atBlockEnd(&block).create<mlir::func::ReturnOp>(predict.getLoc(), alive);

  predict.removeResAttrsAttr();
  UpdateType(predict);
  for (const unsigned argument : llvm::seq(predict.getNumArguments())) {
    predict.removeArgAttr(argument, kNextAttribute.name);
  }
  llvm::DenseSet<Operation*> reached;
  FindReached(predict, reached);
  for (FuncOp function : RunningFunctions(*prefix.module)) {
    if (!reached.contains(function)) function.erase();
  }
  return prefix;
}

}  // namespace ingot
