#include "ops/evaluator/evaluator.h"

#include <algorithm>
#include <utility>

namespace ingot {

using mlir::Value;

Result<HostTensor> EvaluateOne(GraphOp op, const Evaluation& inputs) {
  const TensorType type = TypeOf(op->getResult(0));
  const Sizes sizes = inputs.Resolve(type.shape());
  constexpr int64_t kMostElements = int64_t{1} << 40;
  if (Product(Shape(sizes.begin(), sizes.end())).constant() < kMostElements) {
    if (HostTensor result(type.element(), sizes); result.allocated()) {
      INGOT_RETURN_IF_ERROR(AtNodes(op.Evaluate(inputs, result), op));
      return result;
    }
  }
  return AtNodes(BadInput("a tensor of {} does not fit in memory", ToString(type)), op);
}

double CountStaticElements(Value value) {
  double count = 1;
  for (const Dim& size : ShapeOf(value)) count *= static_cast<double>(size.range().max);
  return count;
}

double CountSteps(mlir::Operation* op) {
  double steps = CountStaticElements(op->getResult(0));
  const auto last_size = [](Value value) {
    return std::max(static_cast<double>(ShapeOf(value).back().range().max), 1.0);
  };
  if (auto dot = mlir::dyn_cast<DotOp>(op)) {
    for (const Dim& size : dot.depth())
      steps *= std::max(static_cast<double>(size.range().max), 1.0);
  }
  if (auto conv = mlir::dyn_cast<ConvOp>(op)) {
    steps *= std::max(CountStaticElements(conv.getFilter()) / last_size(conv), 1.0);
  }
  if (auto attention = mlir::dyn_cast<AttentionOp>(op)) {
    steps = CountStaticElements(attention.queries()) *
            static_cast<double>(attention.key_count().range().max);
  }
  if (auto pool = mlir::dyn_cast<PoolOp>(op)) {
    for (const int64_t size : pool.getSizes()) steps *= static_cast<double>(size);
  }
  // Moving elements costs as much as the result, however large the source.
  if (mlir::isa<IndexMapOp, GatherOp>(op)) return steps;
  for (const Value operand : op->getOperands()) steps += CountStaticElements(operand);
  return steps;
}

void Evaluator::Bind(Value value, HostTensor tensor) {
  bound_.insert_or_assign(value, std::move(tensor));
}

Result<HostTensor> Evaluator::Evaluate(Value value) const {
  // A depth-first walk on a stack of its own, since graphs can be deeper than the call stack.
  std::vector<mlir::Operation*> order;
  llvm::DenseMap<Value, int64_t> uses;
  llvm::DenseMap<Value, HostTensor> alive;
  for (std::vector<std::pair<Value, bool>> stack = {{value, false}}; !stack.empty();) {
    const auto [next, operands_done] = stack.back();
    stack.pop_back();
    if (operands_done) {
      order.push_back(next.getDefiningOp());
    } else if (uses[next]++ > 0) {
      continue;
    } else if (const auto bound = bound_.find(next); bound != bound_.end()) {
      alive.insert(*bound);
    } else {
      stack.emplace_back(next, true);
      for (const Value operand : next.getDefiningOp()->getOperands()) {
        stack.emplace_back(operand, false);
      }
    }
  }

  for (mlir::Operation* op : order) {
    Evaluation inputs{{}, symbols_, weights_};
    for (const Value operand : op->getOperands()) {
      inputs.operands.push_back(alive.at(operand));
      if (--uses[operand] == 0) alive.erase(operand);
    }
    INGOT_ASSIGN_OR_RETURN(HostTensor result, EvaluateOne(mlir::cast<GraphOp>(op), inputs));
    alive.try_emplace(op->getResult(0), std::move(result));
  }
  return alive.at(value);
}

}  // namespace ingot
