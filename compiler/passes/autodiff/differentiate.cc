// Reverse-mode differentiation: replaces each `gradient` by the operations that compute it.
//
// The walk goes from the output back to the inputs, so that a value's gradient is complete, as the
// sum of what its users hand back, before its own operation is asked to hand it further. Each
// operation knows how; the result is an ordinary graph, which later passes fuse like any other.

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace ingot {
namespace {

using mlir::Value;

void Expand(GradientOp request) {
  const std::vector<mlir::Operation*> path = request.Path();
  llvm::DenseSet<Value> varying(request.getInputs().begin(), request.getInputs().end());
  for (mlir::Operation* op : path) varying.insert(op->getResult(0));

  GraphBuilder graph(request);
  llvm::DenseMap<Value, Value> gradients = {{request.getOutput(), request.getSeed()}};
  for (mlir::Operation* op : path) {
    const Value gradient = gradients.lookup(op->getResult(0));
    graph.setLoc(op->getLoc());
    for (mlir::OpOperand& operand : op->getOpOperands()) {
      if (!gradient || !varying.contains(operand.get())) continue;
      const Value share =
          mlir::cast<DifferentiableOp>(op).Gradient(graph, operand.getOperandNumber(), gradient);
      if (!share) continue;
      Value& sum = gradients[operand.get()];
      sum = sum ? graph.Map(Fn::kAdd, {sum, share}) : share;
    }
  }
  for (auto [input, result] : llvm::zip(request.getInputs(), request.getGradients())) {
    result.replaceAllUsesWith(gradients.lookup(input) ? gradients.at(input)
                                                      : graph.Splat(input, 0));
  }
  request.erase();
}

}  // namespace

#define GEN_PASS_DEF_DIFFERENTIATE
#include "compiler/passes/passes.h.inc"

struct DifferentiatePass : impl::DifferentiateBase<DifferentiatePass> {
  void Rewrite(mlir::func::FuncOp function) override {
    const auto requests = llvm::to_vector(function.getOps<GradientOp>());
    for (GradientOp request : requests) {
      if (const Status path = request.CheckPath(); !path.ok()) return Fail(path);
      Expand(request);
    }
    if (!requests.empty()) MergeEqual(function);
  }
};

}  // namespace ingot
