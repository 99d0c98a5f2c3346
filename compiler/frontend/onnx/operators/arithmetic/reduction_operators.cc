// Operators that combine the elements along axes.

#include <algorithm>
#include <limits>

#include "compiler/frontend/builder/control_flow.h"
#include "compiler/frontend/builder/known_number.h"
#include "compiler/frontend/onnx/operators/helpers/axis_list.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

using enum Fn;

// Each of these removes `axes`, which ascend.
using Reduction = Value (*)(Term x, const Sizes& axes, Builder& graph);

template <Fn kFn>
Value Plain(Term x, const Sizes& axes, Builder& graph) {
  return graph.Reduce(kFn, x, axes);
}

Term Sum(Term x, const Sizes& axes, Builder& graph) { return {graph, graph.Reduce(kAdd, x, axes)}; }

Term AsFloat(Term x) { return IsFloat(ElementOf(x)) ? x.Widened() : x.As(ElementType::kF64); }

Value Mean(Term x, const Sizes& axes, Builder& graph) {
  if (IsFloat(ElementOf(x))) return graph.Reduce(kAdd, x, axes, /*mean=*/true);
  // The mean fits a narrow type even where the sum and the count do not.
  const Term wide = x.As(IsSignedInteger(ElementOf(x)) ? ElementType::kI64 : ElementType::kU64);
  return Sum(wide, axes, graph) / Product(Permute(ShapeOf(x), axes));
}

Value L1(Term x, const Sizes& axes, Builder& graph) { return Sum(Abs(x), axes, graph); }

Value SumSquare(Term x, const Sizes& axes, Builder& graph) {
  const Term wide = x.Widened();
  return Sum(wide * wide, axes, graph);
}

// The squares of an f32 leave its range long before their root does. The norm of zeros has no
// slope: it is given that of a constant, and not NaN.
Value L2(Term x, const Sizes& axes, Builder& graph) {
  const Term squares(graph, SumSquare(x.As(ElementType::kF64), axes, graph));
  return Select(~Equal(squares, 0.0), Sqrt(squares), 0.0);
}

Value LogSum(Term x, const Sizes& axes, Builder& graph) {
  return Log(Sum(AsFloat(x), axes, graph));
}

Value LogSumExp(Term input, const Sizes& axes, Builder& graph) {
  const Term x = AsFloat(input);
  const Term max(graph, graph.ReduceInPlace(kMax, x, axes));
  const Term shift = Select(Abs(max) < std::numeric_limits<double>::infinity(), max, 0.0);
  const Term total = Sum(Exp(x - shift), axes, graph);
  return Log(total) + graph.Reshape(shift, ShapeOf(total));
}

Value ReduceAxes(Reduction reduction, Term x, const Sizes& axes, bool keep_axes, Builder& graph) {
  const Value reduced = graph.Cast(reduction(x, axes, graph), ElementOf(x));
  Shape shape = ShapeOf(x);
  for (const int64_t axis : axes) shape[axis] = 1;
  return keep_axes ? graph.Reshape(reduced, shape) : reduced;
}

// For axes that data chooses. Each axis becomes two, one to keep and one to reduce, of which the
// one that does not apply has size 1.
Value ReduceChosenAxes(Reduction reduction, Term x, const AxisList& axes, Builder& graph) {
  const Shape kept = axes.SetIn(ShapeOf(x), 1);
  Shape pairs;
  Sizes seconds;
  for (int64_t axis = 0; axis < RankOf(x); ++axis) {
    pairs.push_back(kept[axis]);
    pairs.push_back(graph.Resolved(Choose(axes.Has(axis), ShapeOf(x)[axis], 1)));
    seconds.push_back(2 * axis + 1);
  }
  return ReduceAxes(reduction, {graph, graph.Regroup(x, pairs)}, seconds, /*keep_axes=*/false,
                    graph);
}

template <Reduction kReduction>
Outputs Reduce(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const bool keep_axes = node.Flag("keepdims", true);
  const AxisList listed(node.DimsFrom("axes", 1).value_or(Shape()), RankOf(x), graph);
  const bool empty_means_all = !node.Flag("noop_with_empty_axes");
  const std::optional<Sizes> fixed = listed.Fixed();
  if (!fixed) {
    const Value reduced = ReduceChosenAxes(kReduction, x, listed, graph);
    return keep_axes ? reduced : graph.Regroup(reduced, listed.RemoveFrom(ShapeOf(x)));
  }
  Sizes axes = *fixed;
  if (axes.empty() && empty_means_all) axes = AxisRange(0, RankOf(x));
  std::ranges::sort(axes);
  Outputs outputs(ReduceAxes(kReduction, x, axes, keep_axes, graph));
  outputs.ignores_rank = fixed->empty() && empty_means_all && !keep_axes;
  return outputs;
}

template <Reduction kReduction>
Outputs GlobalPool(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 2, kMostAxes);
  return ReduceAxes(kReduction, x, AxisRange(2, RankOf(x)), /*keep_axes=*/true, graph);
}

Outputs GlobalLpPool(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 2, kMostAxes);
  const auto p = static_cast<double>(Positive(node.Int("p", 2), "p"));
  const Value sum = graph.ReduceInPlace(kAdd, Pow(Abs(x.Widened()), p), AxisRange(2, RankOf(x)));
  return Pow(Term(graph, sum), 1 / p).As(ElementOf(x));
}

template <Fn kExtreme>
Outputs ArgExtreme(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const int64_t axis = node.AxisAttribute(0, RankOf(x));
  const Value position = graph.PositionOfExtreme(kExtreme, x, axis, node.Flag("select_last_index"));
  return node.Flag("keepdims", true) ? position : graph.RemoveAxis(position, axis);
}

template <Fn kFn>
Outputs Cumulative(const Node& node, Builder& graph) {
  AxisMover axis(graph.IntegerOf(node.Indices(1)), RankOf(node.Input(0)), graph);
  Value rows = axis.ToEnd(node.Input(0));
  const int64_t last = RankOf(rows) - 1;
  const Dim size = ShapeOf(rows).back();
  const auto orient = [&](Value value) {
    return node.Flag("reverse") ? graph.Reverse(value, last) : value;
  };
  rows = orient(rows);
  if (node.Flag("exclusive")) {
    Shape low(last + 1);
    low[last] = 1;
    const Value identity = graph.Constant(IdentityOf(kFn, ElementOf(rows)));
    rows = graph.SliceAxis(graph.Pad(rows, identity, low, Shape(last + 1)), last, 0, size);
  }
  return axis.Back(orient(graph.Scan(kFn, rows)));
}

// exp(a - b), which is 1 for equal infinities too.
Term Ratio(Term a, Value b) { return Select(Equal(a, b), a.Lift(1.0), Exp(a - b)); }

// Each element has a sum in units of the largest element so far. In each round it adds the sum
// that lies twice as far back as in the round before.
Outputs LogCumSumExp(const Node& node, Builder& graph) {
  const Term input = node.InputOfRank(0, 1, kMostAxes);
  const int64_t last = RankOf(input) - 1;
  const int64_t axis = node.AxisAttribute(0, last + 1);
  const Term x(graph, graph.MoveAxis(input.Widened(), axis, last));
  const Term largest(graph, graph.Scan(kMax, x));
  const Loop loop{.initial = {Ratio(x, largest), graph.DimValue(1)}};
  const Values results = Repeat(graph, loop, [&](Body& body, const Dim&, const Values& before) {
    const Term sums(body, before[0]);
    const Term distance(body, before[1]);
    const Term back = Term(body, body.Iota(ShapeOf(sums).back())) - distance;
    const auto earlier = [&](Value all) {
      return Term(body, body.Gather(all, {Max(back, 0.0)}, last));
    };
    const Value units = body.Capture(largest);
    const Term more = Select(back >= 0.0, earlier(sums) * Ratio(earlier(units), units), 0.0);
    return Iteration{.carried = {sums + more, distance * 2.0},
                     .proceed = distance * 2.0 < ShapeOf(sums).back()};
  });
  return graph.MoveAxis((largest + Log(Term(graph, results[0]))).As(ElementOf(input)), last, axis);
}

Value Softmax(Value rows, Builder& graph) { return graph.Softmax(rows); }

Value LogSoftmax(Value rows, Builder& graph) { return graph.Softmax(rows, /*log=*/true); }

Value Hardmax(Value rows, Builder& graph) {
  const int64_t last = RankOf(rows) - 1;
  const Term best(graph, graph.PositionOfExtreme(kMax, {graph, rows}, last));
  return Equal(best, graph.Coordinates(ShapeOf(rows), last)).As(ElementOf(rows));
}

// Before opset 13, a row is all the axes from `axis` on.
template <Value (*kOfRows)(Value rows, Builder& graph)>
Outputs RowWise(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  if (node.opset() < 13) {
    const Value rows = graph.MergeAxesFrom(x, node.AxisAttribute(1, RankOf(x)));
    return graph.Reshape(kOfRows(rows, graph), ShapeOf(x));
  }
  const int64_t axis = node.AxisAttribute(-1, RankOf(x));
  const int64_t last = RankOf(x) - 1;
  return graph.MoveAxis(kOfRows(graph.MoveAxis(x, axis, last), graph), last, axis);
}

}  // namespace

OperatorTable ReductionOperators() {
  return {
      {"ArgMax", ArgExtreme<kMax>},
      {"ArgMin", ArgExtreme<kMin>},
      {"CumProd", Cumulative<kMul>},
      {"CumSum", Cumulative<kAdd>},
      {"GlobalAveragePool", GlobalPool<Mean>},
      {"GlobalLpPool", GlobalLpPool},
      {"GlobalMaxPool", GlobalPool<Plain<kMax>>},
      {"Hardmax", RowWise<Hardmax>},
      {"LogCumSumExp", LogCumSumExp},
      {"LogSoftmax", RowWise<LogSoftmax>},
      {"ReduceL1", Reduce<L1>},
      {"ReduceL2", Reduce<L2>},
      {"ReduceLogSum", Reduce<LogSum>},
      {"ReduceLogSumExp", Reduce<LogSumExp>},
      {"ReduceMax", Reduce<Plain<kMax>>},
      {"ReduceMean", Reduce<Mean>},
      {"ReduceMin", Reduce<Plain<kMin>>},
      {"ReduceProd", Reduce<Plain<kMul>>},
      {"ReduceSum", Reduce<Plain<kAdd>>},
      {"ReduceSumSquare", Reduce<SumSquare>},
      {"Softmax", RowWise<Softmax>},
  };
}

}  // namespace ingot::frontend::onnx
