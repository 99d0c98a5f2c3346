#include "compiler/passes/rewrite.h"

#include <unordered_set>

#include "llvm/ADT/SetVector.h"
#include "mlir/IR/OperationSupport.h"
#include "ops/reads.h"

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
  const Value result = op->getResult(0);
  constexpr int64_t kLargestMask = 1 << 20;
  if (ElementOf(result) == ElementType::kBool && Ample(BytesOf(result)) > kLargestMask &&
      IsTable(result)) {
    return false;
  }
  return IsStaticOnRank(ShapeOf(result)) && llvm::all_of(op->getAttrs(), is_static);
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

void RemoveUnused(Operation* function) {
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(function->getRegion(0).front()))) {
    if (mlir::isa<GraphOp, KernelOp, CollectiveOp>(op) && op.use_empty()) op.erase();
  }
}

void MergeEqual(Operation* function) {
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
  for (Operation& op :
       llvm::make_early_inc_range(function->getRegion(0).front().without_terminator())) {
    if (MayBindSymbols(&op)) continue;
    if (const auto [first, is_new] = seen.insert(&op); !is_new) {
      op.replaceAllUsesWith(*first);
      op.erase();
    }
  }
}

Value Through(Operation* view, Value operand, GraphBuilder& graph) {
  if (!operand) return {};
  Operation* copy = graph.clone(*view);
  copy->setOperand(0, operand);
  Value result = copy->getResult(0);
  result.setType(TensorType::get(graph.getContext(), ElementOf(operand), ShapeOf(result)));
  const Value folded = mlir::cast<GraphOp>(copy).Fold(graph);
  return folded ? folded : result;
}

Value Unbroadcast(Value value) {
  auto broadcast = value.getDefiningOp<BroadcastOp>();
  return broadcast ? broadcast.getInput() : value;
}

bool IsRepeated(Value value, const Index& index, const Dim& position) {
  if (llvm::none_of(index, [&](const Dim& part) { return part.DependsOn(position); })) return true;
  Operation* op = value.getDefiningOp();
  if (IsView(op)) {
    return IsRepeated(op->getOperand(0), mlir::cast<IndexMapOp>(op).Sources(index)[0].index,
                      position);
  }
  return mlir::isa_and_present<MapOp>(op) && llvm::all_of(op->getOperands(), [&](Value input) {
           return IsRepeated(input, index, position);
         });
}

llvm::DenseMap<Operation*, int64_t> StagesOf(mlir::func::FuncOp function) {
  llvm::DenseMap<Operation*, int64_t> stages;
  int64_t stage = 0;
  for (Operation& op : function.front()) {
    // What the inputs decide is checked before the first kernel.
    const bool checks = mlir::isa<RequireOp>(op) && (stage > 0 || !IsEntry(function));
    if (checks || MayBindSymbols(&op)) ++stage;
    stages[&op] = stage;
  }
  return stages;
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
