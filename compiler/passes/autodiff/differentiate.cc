// Reverse-mode differentiation: replaces each `gradient` by the operations that compute it.
//
// The walk goes from the output back to the inputs, so that a value's gradient is complete, as the
// sum of what its users hand back, before its own operation is asked to hand it further. Each
// operation knows how; the result is an ordinary graph, which later passes fuse like any other.

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "ops/contractions/library_epilogue.h"

namespace ingot {
namespace {

using mlir::Value;

// The share of `op`'s gradient that goes to an operand, in a form that cuDNN has if
// `for_libraries`.
Value ShareOf(mlir::Operation* op, unsigned operand, Value gradient, bool for_libraries,
              GraphBuilder& graph) {
  auto conv = mlir::dyn_cast<ConvOp>(op);
  if (for_libraries && conv && !conv.IsDepthwise() && HasLibraryTypes(conv)) {
    const bool of_filter = operand == 1;
    Shape shape = ShapeOf(conv.getOperand(operand));
    if (of_filter) std::ranges::rotate(shape, shape.end() - 1);
    const Value share =
        graph.ConvGradient(gradient, conv.getOperand(1 - operand), of_filter, conv.window(),
                           static_cast<int64_t>(conv.getGroups()), shape);
    return of_filter ? graph.MoveAxis(share, 0, RankOf(share) - 1) : share;
  }
  const Value share = mlir::cast<DifferentiableOp>(op).Gradient(graph, operand, gradient);
  if (for_libraries && mlir::isa<AttentionOp>(op) && IsHalf(ElementOf(op->getResult(0)))) {
    auto backward = share.getDefiningOp<AttentionOp>();
    backward->replaceUsesOfWith(backward.row_sums(), op->getResult(0));
  }
  return share;
}

void Expand(GradientOp request, bool for_libraries) {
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
      const Value share = ShareOf(op, operand.getOperandNumber(), gradient, for_libraries, graph);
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
  using DifferentiateBase::DifferentiateBase;
  void Rewrite(mlir::func::FuncOp function) override {
    const auto requests = llvm::to_vector(function.getOps<GradientOp>());
    for (GradientOp request : requests) {
      if (const Status path = request.CheckPath(); !path.ok()) return Fail(path);
      Expand(request, target.has_libraries);
    }
    if (requests.empty()) return;
    if (target.has_libraries) RemoveUnused(function);
    MergeEqual(function);
  }
};

}  // namespace ingot
