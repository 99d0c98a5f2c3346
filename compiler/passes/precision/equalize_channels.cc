#include "compiler/passes/precision/equalize_channels.h"

#include "llvm/ADT/MapVector.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;

// Of a channel's root mean square. Powers from a half to one do about equally well.
constexpr double kPower = 0.75;
// A share of the mean energy, so that an unused channel is not scaled without bound.
constexpr double kFloor = 1e-3;
constexpr double kTiny = 1e-30;

void MoveBefore(Value constant, mlir::Operation* place) {
  mlir::Operation* op = constant.getDefiningOp();
  if (op->isBeforeInBlock(place)) return;
  for (const Value operand : op->getOperands()) MoveBefore(operand, place);
  op->moveBefore(place);
}

// For each channel, the sum of its shares of the columns' energies.
Term Energies(Value matrix, GraphBuilder& graph) {
  const Term weights(graph, graph.Widen(matrix));
  const Term squares = weights * weights;
  const Term of_columns(graph, graph.Reduce(Fn::kAdd, squares, {0}));
  return {graph, graph.Reduce(Fn::kAdd, squares / (of_columns + kTiny), {1})};
}

void Equalize(llvm::MutableArrayRef<DotOp> dots) {
  GraphBuilder graph(dots.front());
  Term energies(graph, graph.Scalar(ElementType::kF32, kTiny));
  for (DotOp dot : dots) {
    MoveBefore(dot.getRhs(), dots.front());
    energies = energies + Energies(dot.getRhs(), graph);
  }
  energies = energies + Term(graph, graph.Reduce(Fn::kAdd, energies, {0}, /*mean=*/true)) * kFloor;
  // None is above 1, so that no activation of a half type overflows.
  const Term factors = Pow(energies / graph.Reduce(Fn::kMax, energies, {0}), kPower / 2)
                           .As(ElementOf(dots.front().getLhs()));
  const Value lhs = factors * dots.front().getLhs();
  for (DotOp dot : dots) {
    dot->setOperands({lhs, Term(graph, dot.getRhs()) / graph.InsertAxis(factors, 1)});
  }
}

}  // namespace

void EqualizeChannels(llvm::ArrayRef<DotOp> dots) {
  llvm::MapVector<Value, llvm::SmallVector<DotOp>> groups;
  for (DotOp dot : dots) groups[dot.getLhs()].push_back(dot);
  for (auto& [lhs, group] : groups) Equalize(group);
}

}  // namespace ingot
