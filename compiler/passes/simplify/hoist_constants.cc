// Moves all work that depends on weights alone into @prepare, whose results are the weights that
// @predict reads. This is how constants fold: @prepare runs once, at compile time.
//
// Scalars, broadcasts and `unpack` stay behind. They cost a kernel nothing, and their results would
// be larger than their operands, or in the wrong layout.

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "mlir/IR/IRMapping.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

bool StaysBehind(Value value) {
  Operation* op = value.getDefiningOp();
  if (SplatOf(value) || mlir::isa<BroadcastOp, UnpackOp>(op)) return true;
  return IsView(op) && StaysBehind(op->getOperand(0));
}

}  // namespace

void HoistConstants(mlir::func::FuncOp function, const PassOptions&) {
  Constants constants;
  const auto is_constant = [&](Operation* op) {
    return op->getNumResults() == 1 && constants.Contains(op->getResult(0));
  };

  // Going backwards, `read` is complete for a value by the time that the walk reaches it.
  llvm::DenseSet<Value> read;
  llvm::SmallVector<Value> hoisted;
  for (Operation& op : llvm::reverse(function.front())) {
    if (is_constant(&op) && !read.contains(op.getResult(0))) continue;
    if (is_constant(&op) && !StaysBehind(op.getResult(0))) {
      hoisted.push_back(op.getResult(0));
    } else {
      read.insert_range(op.getOperands());
    }
  }
  std::ranges::reverse(hoisted);

  GraphBuilder graph(function);
  auto prepare = graph.create<mlir::func::FuncOp>(
      kPrepareFunction, graph.getFunctionType({}, mlir::ValueRange(hoisted).getTypes()));
  graph.setInsertionPointToStart(prepare.addEntryBlock());
  mlir::IRMapping copies;
  for (Operation& op : function.front()) {
    if (is_constant(&op)) graph.clone(op, copies);
  }
  graph.create<mlir::func::ReturnOp>(
      llvm::map_to_vector(hoisted, [&](Value value) { return copies.lookup(value); }));
  RemoveUnused(prepare);

  llvm::SmallVector<mlir::DictionaryAttr> names;
  for (Value value : hoisted) {
    const std::string name = std::format("prepared.{}", names.size());
    names.push_back(
        graph.getDictionaryAttr(graph.getNamedAttr(kNameAttribute, graph.getStringAttr(name))));
    value.replaceAllUsesWith(
        GraphBuilder(value.getDefiningOp()).Weight(name, ElementOf(value), ShapeOf(value)));
  }
  prepare.setAllResultAttrs(names);
}

}  // namespace ingot
