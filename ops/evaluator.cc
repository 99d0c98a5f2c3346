#include "ops/evaluator.h"

#include <utility>

#include "llvm/ADT/StringExtras.h"

namespace ingot {
namespace {

using mlir::Value;

Result<HostTensor> EvaluateOne(GraphOp op, const Evaluation& inputs) {
  const TensorType type = TypeOf(op->getResult(0));
  const Sizes sizes = inputs.Resolve(type.shape());
  constexpr int64_t kMostElements = int64_t{1} << 40;
  if (Product(Shape(sizes.begin(), sizes.end())).constant() < kMostElements) {
    if (HostTensor result(type.element(), sizes); result.allocated()) {
      INGOT_RETURN_IF_ERROR(op.Evaluate(inputs, result));
      return result;
    }
  }
  return BadInput("a tensor of {} does not fit in memory", ToString(type));
}

}  // namespace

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
    Result<HostTensor> result = EvaluateOne(mlir::cast<GraphOp>(op), inputs);
    if (!result.ok()) {
      const std::vector<std::string> nodes = NodeNames(op->getLoc());
      if (nodes.empty() || mlir::isa<KernelOp>(op)) return result;
      return result.status().At(std::format("node '{}'", llvm::join(nodes, "', '")));
    }
    alive.try_emplace(op->getResult(0), *std::move(result));
  }
  return alive.at(value);
}

}  // namespace ingot
