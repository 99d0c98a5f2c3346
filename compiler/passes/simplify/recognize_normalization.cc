// Finds layer and RMS normalisation where an exporter has spelled them out:
//
//   d / sqrt(mean(d * d) + epsilon)    or    d * (1 / sqrt(...))    or    d * pow(..., -0.5)
//
// with the mean along the last axis. If d is itself x - mean(x), the centring is taken in too.

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace ingot {
namespace {

using mlir::Value;

// Reshapes keep the order of elements, so a statistic of rows stays one through them.
Value Unshaped(Value value) {
  auto reshape = value.getDefiningOp<ReshapeOp>();
  return reshape ? reshape.getInput() : value;
}

// What `value` repeats along its last axis, and along no other.
Value RowStatistic(Value value) {
  auto broadcast = value.getDefiningOp<BroadcastOp>();
  if (!broadcast || RankOf(value) == 0) return {};
  Shape column = ShapeOf(value);
  column.back() = 1;
  return ShapeOf(broadcast.getInput()) == column ? Unshaped(broadcast.getInput()) : Value();
}

// The tensor whose rows' means are `value`.
Value Averaged(Value value) {
  auto reduce = value ? Unshaped(value).getDefiningOp<ReduceOp>() : ReduceOp();
  if (!reduce || !reduce.getMean()) return {};
  return reduce.getAxes().vec() == Sizes{RankOf(reduce.getInput()) - 1} ? reduce.getInput()
                                                                        : Value();
}

bool IsNumber(Value value, double number) {
  const std::optional<HostTensor> splat = SplatOf(value);
  return splat && splat->Get<double>(0) == number;
}

// The v of sqrt(v).
Value UnderRoot(Value value) {
  MapOp root = value ? DefiningMap(Unshaped(value), Fn::kSqrt) : MapOp();
  return root ? Unshaped(root.getOperand(0)) : Value();
}

// The v of 1 / sqrt(v).
Value UnderInverseRoot(Value value) {
  if (!value) return {};
  if (MapOp power = DefiningMap(value, Fn::kPow); power && IsNumber(power.getOperand(1), -0.5)) {
    return Unshaped(power.getOperand(0));
  }
  MapOp inverse = DefiningMap(value, Fn::kDiv);
  return inverse && IsNumber(inverse.getOperand(0), 1) ? UnderRoot(inverse.getOperand(1)) : Value();
}

// The epsilon, if `variance` is mean(deviation * deviation) + epsilon.
std::optional<double> EpsilonOf(Value variance, Value deviation) {
  MapOp sum = variance ? DefiningMap(variance, Fn::kAdd) : MapOp();
  for (int side = 0; sum && side < 2; ++side) {
    const std::optional<HostTensor> epsilon = SplatOf(sum.getOperand(side));
    const Value squares = Averaged(sum.getOperand(1 - side));
    MapOp square = squares ? DefiningMap(squares, Fn::kMul) : MapOp();
    if (epsilon && square && llvm::count(square.getInputs(), deviation) == 2) {
      return epsilon->Get<double>(0);
    }
  }
  return std::nullopt;
}

Value Recognize(MapOp op, Value deviation, Value variance, GraphBuilder& graph) {
  const std::optional<double> epsilon = EpsilonOf(variance, deviation);
  if (!epsilon) return {};
  MapOp difference = DefiningMap(deviation, Fn::kSub);
  const bool centered =
      difference && Averaged(RowStatistic(difference.getOperand(1))) == difference.getOperand(0);
  const Value input = centered ? difference.getOperand(0) : deviation;
  graph.setLoc(LocationBetween(input, op));
  return graph.Normalize(input, *epsilon, centered);
}

}  // namespace

#define GEN_PASS_DEF_RECOGNIZENORMALIZATION
#include "compiler/passes/passes.h.inc"

struct RecognizeNormalizationPass : impl::RecognizeNormalizationBase<RecognizeNormalizationPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    RewriteInOrder(function, [](mlir::Operation* op, GraphBuilder& graph) -> Value {
      if (MapOp quotient = DefiningMap(op->getResult(0), Fn::kDiv)) {
        return Recognize(quotient, op->getOperand(0), UnderRoot(RowStatistic(op->getOperand(1))),
                         graph);
      }
      MapOp product = DefiningMap(op->getResult(0), Fn::kMul);
      for (int side = 0; product && side < 2; ++side) {
        const Value variance = UnderInverseRoot(RowStatistic(op->getOperand(1 - side)));
        if (const Value found = Recognize(product, op->getOperand(side), variance, graph)) {
          return found;
        }
      }
      return {};
    });
  }
};

}  // namespace ingot
