// Moves work on weights alone into @prepare. passes.td has an example.

#include "compiler/passes/lowering/stacked_weights.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "mlir/IR/IRMapping.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;

bool StaysBehind(Value value) {
  Operation* op = value.getDefiningOp();
  if (SplatOf(value) || mlir::isa<BroadcastOp, UnpackOp, IotaOp>(op) || kWidensAttribute.Of(op))
    return true;
  return IsView(op) && StaysBehind(op->getOperand(0));
}

FuncOp FindOrAddPrepare(FuncOp function) {
  auto module = function->getParentOfType<mlir::ModuleOp>();
  if (auto prepare = module.lookupSymbol<FuncOp>(kPrepareFunction)) return prepare;
  GraphBuilder graph(function);
  auto prepare = graph.create<FuncOp>(kPrepareFunction, graph.getFunctionType({}, {}));
  graph.setInsertionPointToStart(prepare.addEntryBlock());
  graph.create<mlir::func::ReturnOp>();
  return prepare;
}

std::string PreparedName(size_t position) { return std::format("prepared.{}", position); }

}  // namespace

#define GEN_PASS_DEF_HOISTCONSTANTS
#include "compiler/passes/passes.h.inc"

struct HoistConstantsPass : impl::HoistConstantsBase<HoistConstantsPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    PrepareWholeStacks(function);
    Constants constants;
    const auto is_constant = [&](Operation* op) {
      return op->getNumResults() == 1 && constants.Contains(op->getResult(0));
    };

    for (RoundBlocksOp round : function.getOps<RoundBlocksOp>()) {
      if (!is_constant(round))
        return Fail(AtNodes(BadInput("round_blocks needs a constant"), round));
    }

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

    FuncOp prepare = FindOrAddPrepare(function);
    auto results = mlir::cast<mlir::func::ReturnOp>(prepare.front().getTerminator());
    GraphBuilder graph(results);
    mlir::IRMapping copies;
    for (Operation& op : function.front()) {
      if (is_constant(&op)) graph.clone(op, copies);
    }
    for (Value value : hoisted) {
      const std::string name = PreparedName(results.getNumOperands());
      results.getOperandsMutable().append(copies.lookup(value));
      value.replaceAllUsesWith(
          GraphBuilder(value.getDefiningOp()).Weight(name, ElementOf(value), ShapeOf(value)));
    }
    // The two branches of a decoder prepare the same weights, which the bundle then holds once.
    MergeEqual(prepare);
    RemoveUnused(prepare);
    UpdateType(prepare);

    llvm::SmallVector<mlir::DictionaryAttr> names;
    while (names.size() < prepare.getNumResults()) {
      names.push_back(PortNamed(PreparedName(names.size()), graph.getContext()));
    }
    prepare.setAllResultAttrs(names);
  }
};

}  // namespace ingot
