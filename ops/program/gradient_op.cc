#include "llvm/ADT/DenseSet.h"
#include "ops/ops.h"

namespace ingot {

using mlir::Operation;
using mlir::Value;

std::vector<Operation*> GradientOp::Path() {
  mlir::Block& block = *(*this)->getBlock();
  llvm::DenseSet<Value> varying(getInputs().begin(), getInputs().end());
  const auto varies = [&](Value value) { return varying.contains(value); };
  for (Operation& op : llvm::make_range(block.begin(), (*this)->getIterator())) {
    if (llvm::none_of(op.getOperands(), varies)) continue;
    for (const Value result : op.getResults()) {
      if (IsFloat(ElementOf(result))) varying.insert(result);
    }
  }
  std::vector<Operation*> path;
  llvm::DenseSet<Value> reached = {getOutput()};
  const auto is_on_path = [&](Value value) { return reached.contains(value) && varies(value); };
  for (Operation* op = (*this)->getPrevNode(); op != nullptr; op = op->getPrevNode()) {
    if (llvm::any_of(op->getResults(), is_on_path) && llvm::any_of(op->getOperands(), varies)) {
      path.push_back(op);
      reached.insert_range(op->getOperands());
    }
  }
  return path;
}

Status GradientOp::CheckPath() {
  const std::vector<Operation*> path = Path();
  const auto varies = [&](Value value) {
    return llvm::is_contained(getInputs(), value) ||
           llvm::is_contained(path, value.getDefiningOp());
  };
  for (Operation* op : path) {
    if (auto attention = mlir::dyn_cast<AttentionOp>(op);
        attention && llvm::any_of(attention.extras(), varies)) {
      return AtNodes(BadInput("there is no gradient through the extras of 'attention'"), op);
    }
    if (auto known = mlir::dyn_cast<DifferentiableOp>(op); known && known.HasGradient()) continue;
    const auto fn = op->getAttrOfType<FnAttr>("fn");
    return AtNodes(
        BadInput("there is no gradient through '{}{}'", op->getName().stripDialect().str(),
                 fn ? " " + stringifyFn(fn.getValue()).str() : ""),
        op);
  }
  return {};
}

mlir::LogicalResult GradientOp::verify() {
  const auto is_float = [](Value value) { return IsFloat(ElementOf(value)); };
  if (!llvm::all_of(getOperands(), is_float) || getSeed().getType() != getOutput().getType() ||
      !llvm::equal(getInputs().getTypes(), getGradients().getTypes())) {
    return emitOpError("needs floats, a seed like its output, and a result like each input");
  }
  return mlir::success();
}

}  // namespace ingot
