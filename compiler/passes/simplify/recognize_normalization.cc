// Finds layer and RMS normalisation where an exporter has spelled them out:
//
//   d / sqrt(mean(d * d) + epsilon)    or    d * (1 / sqrt(...))    or    d * pow(..., -0.5)
//
// with the mean along the last axis. If d is itself x - mean(x), the centring is taken in too.
//
// It also finds exp(d) / sum(exp(d)) and d - log(sum(exp(d))), where d is x - max(x) along any
// axis.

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

// The axis along which `value` repeats the reduction of `input` by `fn`, or that reduction's `log`.
std::optional<int64_t> ReducedAxis(Value value, Fn fn, Value input, bool log = false) {
  auto broadcast = value.getDefiningOp<BroadcastOp>();
  if (!broadcast) return std::nullopt;
  Value statistic = Unshaped(broadcast.getInput());
  if (log) {
    MapOp logarithm = DefiningMap(statistic, Fn::kLog);
    if (!logarithm) return std::nullopt;
    statistic = Unshaped(logarithm.getOperand(0));
  }
  auto reduce = statistic.getDefiningOp<ReduceOp>();
  if (!reduce || reduce.getFn() != fn || reduce.getMean() || reduce.getAxes().size() != 1) {
    return std::nullopt;
  }
  // Under a logarithm, the terms are the exponentials of `input`.
  MapOp powers = DefiningMap(reduce.getInput(), Fn::kExp);
  if (log ? !powers || powers.getOperand(0) != input : reduce.getInput() != input)
    return std::nullopt;
  Shape kept = ShapeOf(input);
  kept[reduce.getAxes()[0]] = 1;
  return ShapeOf(broadcast.getInput()) == kept ? std::optional(reduce.getAxes()[0]) : std::nullopt;
}

Value RecognizeSoftmax(Value result, GraphBuilder& graph) {
  const bool log = DefiningMap(result, Fn::kSub) != nullptr;
  MapOp last = DefiningMap(result, log ? Fn::kSub : Fn::kDiv);
  MapOp powers = last ? DefiningMap(last.getOperand(0), Fn::kExp) : MapOp();
  if (!log && !powers) return {};
  MapOp shifted = DefiningMap((log ? last : powers).getOperand(0), Fn::kSub);
  if (!shifted) return {};
  const Value x = shifted.getOperand(0);
  const std::optional<int64_t> axis = ReducedAxis(shifted.getOperand(1), Fn::kMax, x);
  if (!axis || axis != ReducedAxis(last.getOperand(1), Fn::kAdd, last.getOperand(0), log))
    return {};
  graph.setLoc(LocationBetween(x, result));
  const int64_t end = RankOf(x) - 1;
  return graph.MoveAxis(graph.Softmax(graph.MoveAxis(x, *axis, end), log), end, *axis);
}

}  // namespace

#define GEN_PASS_DEF_RECOGNIZENORMALIZATION
#include "compiler/passes/passes.h.inc"

struct RecognizeNormalizationPass : impl::RecognizeNormalizationBase<RecognizeNormalizationPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    RewriteInOrder(function, [](mlir::Operation* op, GraphBuilder& graph) -> Value {
      if (const Value softmax = RecognizeSoftmax(op->getResult(0), graph)) return softmax;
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
