#include "compiler/passes/rewrite.h"

#include <unordered_set>

#include "llvm/ADT/SetVector.h"
#include "mlir/IR/OperationSupport.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

bool IsFixed(Operation* op) {
  if (!mlir::isa<GraphOp>(op)) return false;
  const auto is_static = [](mlir::NamedAttribute attribute) {
    const auto dims = mlir::dyn_cast<DimsAttr>(attribute.getValue());
    return !dims || IsStaticOnRank(dims.dims());
  };
  if (auto kernel = mlir::dyn_cast<KernelOp>(op);
      kernel && !llvm::all_of(kernel.getBody()->without_terminator(),
                              [](Operation& inner) { return IsFixed(&inner); })) {
    return false;
  }
  return IsStaticOnRank(ShapeOf(op->getResult(0))) && llvm::all_of(op->getAttrs(), is_static);
}

}  // namespace

void RewriteInOrder(mlir::func::FuncOp function,
                    llvm::function_ref<Value(Operation*, GraphBuilder&)> rewrite) {
  for (GraphOp op : function.getOps<GraphOp>()) {
    GraphBuilder graph(op);
    Value replacement = op.Fold(graph);
    if (!replacement) replacement = rewrite(op, graph);
    if (replacement) op->getResult(0).replaceAllUsesWith(replacement);
  }
}

void RemoveUnused(mlir::func::FuncOp function) {
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(function.front()))) {
    if (mlir::isa<GraphOp, CollectiveOp>(op) && op.use_empty()) op.erase();
  }
}

void MergeEqual(mlir::func::FuncOp function) {
  using mlir::OperationEquivalence;
  const auto hash = [](Operation* op) -> size_t {
    return OperationEquivalence::computeHash(op, OperationEquivalence::directHashValue,
                                             OperationEquivalence::ignoreHashValue,
                                             OperationEquivalence::IgnoreLocations);
  };
  const auto equal = [](Operation* a, Operation* b) {
    return OperationEquivalence::isEquivalentTo(a, b, OperationEquivalence::IgnoreLocations);
  };
  std::unordered_set<Operation*, decltype(hash), decltype(equal)> seen;
  for (Operation& op : llvm::make_early_inc_range(function.front().without_terminator())) {
    if (MayBindSymbols(&op)) continue;
    if (const auto [first, is_new] = seen.insert(&op); !is_new) {
      op.replaceAllUsesWith(*first);
      op.erase();
    }
  }
}

mlir::Location LocationBetween(Value input, Value result) {
  llvm::SetVector<Value> values;
  values.insert(result);
  llvm::SmallVector<mlir::Location> locations;
  for (size_t i = 0; i < values.size(); ++i) {
    Operation* op = values[i].getDefiningOp();
    if (values[i] == input || op == nullptr || SplatOf(values[i])) continue;
    locations.insert(locations.begin(), op->getLoc());
    values.insert_range(op->getOperands());
  }
  return mlir::FusedLoc::get(result.getContext(), locations);
}

bool Constants::Contains(Value value) {
  for (llvm::SmallVector<Value> stack = {value}; !stack.empty();) {
    const Value next = stack.back();
    Operation* op = next.getDefiningOp();
    if (op == nullptr || !IsFixed(op)) known_[next] = false;
    if (known_.contains(next)) {
      stack.pop_back();
      continue;
    }
    const auto open = llvm::find_if(op->getOperands(), [&](Value v) { return !known_.lookup(v); });
    if (open == op->operand_end() || known_.contains(*open)) {
      known_[next] = open == op->operand_end();
    } else {
      stack.push_back(*open);
    }
  }
  return known_.at(value);
}

}  // namespace ingot
