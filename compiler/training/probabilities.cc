#include "compiler/training/probabilities.h"

#include "llvm/ADT/SetVector.h"

namespace ingot {

bool IsMadeOfProbabilities(mlir::Value scores) {
  bool has_source = false;
  llvm::SetVector<mlir::Value> values;
  values.insert(scores);
  for (size_t i = 0; i < values.size(); ++i) {
    const mlir::Value value = values[i];
    // Indices and conditions only choose.
    if (!IsFloat(ElementOf(value))) continue;
    auto softmax = value.getDefiningOp<SoftmaxOp>();
    if ((softmax && !softmax.getLog()) || DefiningMap(value, Fn::kSigmoid)) {
      has_source = true;
      continue;
    }
    mlir::Operation* op = value.getDefiningOp();
    if (op == nullptr || softmax || mlir::isa<DotOp, ConvOp, NormalizeOp>(op) ||
        DefiningMap(value, Fn::kLog) || (mlir::isa<WeightOp>(op) && RankOf(value) > 0)) {
      return false;
    }
    values.insert_range(op->getOperands());
  }
  return has_source;
}

}  // namespace ingot
