// The reference evaluator: what a graph means, computed plainly and with floats in double
// precision.

#ifndef INGOT_OPS_EVALUATOR_EVALUATOR_H_
#define INGOT_OPS_EVALUATOR_EVALUATOR_H_

#include "llvm/ADT/DenseMap.h"
#include "ops/ops.h"

namespace ingot {

// An error names the operation's nodes.
Result<HostTensor> EvaluateOne(GraphOp op, const Evaluation& inputs);

// What evaluation will cost, for shapes that are static on each rank. As doubles, these cannot
// overflow.
double CountStaticElements(mlir::Value value);
// Roughly, the elements that `op` reads and writes, each as often as it does.
double CountSteps(mlir::Operation* op);

// Computes single values on demand. For functions with control flow, see interpreter.h.
class Evaluator {
 public:
  explicit Evaluator(const Weights& weights, SymbolValues symbols = {})
      : weights_(weights), symbols_(std::move(symbols)) {}

  // Gives `value` its elements. Every block argument that an evaluation reaches needs them.
  void Bind(mlir::Value value, HostTensor tensor);

  // Computes `value` and what it depends on, freeing each intermediate after its last use.
  // An error names the node that failed.
  Result<HostTensor> Evaluate(mlir::Value value) const;

 private:
  const Weights& weights_;
  SymbolValues symbols_;
  llvm::DenseMap<mlir::Value, HostTensor> bound_;
};

}  // namespace ingot

#endif  // INGOT_OPS_EVALUATOR_EVALUATOR_H_
