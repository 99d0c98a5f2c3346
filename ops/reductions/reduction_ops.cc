#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "ops/term.h"

namespace ingot {
namespace {

Result<TensorType> TypeOfFloatRows(mlir::Value input) {
  if (RankOf(input) == 0 || !IsFloat(ElementOf(input))) {
    return BadInput("needs rows of floats, not {}", ToString(TypeOf(input)));
  }
  return TypeOf(input);
}

// Replaces each row along the last axis by what `transform` makes of it.
template <typename T>
void TransformRows(const HostTensor& input, HostTensor& result,
                   const std::function<void(std::vector<T>&)>& transform) {
  std::vector<T> row(input.sizes().back());
  for (int64_t start = 0, count = input.count(); start < count; start += std::ssize(row)) {
    for (int64_t i = 0; i < std::ssize(row); ++i) row[i] = input.Get<T>(start + i);
    transform(row);
    for (int64_t i = 0; i < std::ssize(row); ++i) result.Set(start + i, row[i]);
  }
}

Term RowSum(mlir::Value terms, GraphBuilder& graph, bool mean = false) {
  return {graph, graph.ReduceInPlace(Fn::kAdd, terms, {RankOf(terms) - 1}, mean)};
}

// For an operation that needs only a statistic or two of each row.
ShardingRule ShardingWithinRows(mlir::Operation* op) {
  ShardingRule rule = ShardingRule::AlongAxes(op, ShapeOf(op->getResult(0)));
  rule.factors.back().role = ShardingRule::Factor::Role::kCombined;
  return rule;
}

// Of rows that ranks have parts of.
Term WholeRow(Fn fn, mlir::Value terms, GraphBuilder& graph, Part& part) {
  return {graph, part.Combine(fn, graph.ReduceInPlace(fn, terms, {RankOf(terms) - 1}))};
}

// The sum of each element and those after it in its row.
Term SumToEnd(mlir::Value terms, GraphBuilder& graph) {
  const int64_t last = RankOf(terms) - 1;
  return {graph, graph.Reverse(graph.Scan(Fn::kAdd, graph.Reverse(terms, last)), last)};
}

}  // namespace

HostTensor IdentityOf(Fn fn, ElementType type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  HostTensor identity(type, {});
  if (fn == Fn::kMul) identity.Set(0, 1.0);
  if (fn == Fn::kMin) identity.Set(0, kInfinity);
  if (fn == Fn::kMax && type != ElementType::kBool) identity.Set(0, -kInfinity);
  return identity;
}

Status CheckReduction(Fn fn, ElementType type) {
  if (fn == Fn::kMax || fn == Fn::kMin) return {};
  if ((fn == Fn::kAdd || fn == Fn::kMul) && type != ElementType::kBool) return {};
  return BadInput("cannot reduce {} by {}", Name(type), stringifyFn(fn).str());
}

Result<TensorType> ReduceOp::InferType() {
  INGOT_RETURN_IF_ERROR(CheckReduction(getFn(), ElementOf(getInput())));
  if (getMean() && (getFn() != Fn::kAdd || !IsFloat(ElementOf(getInput())))) {
    return BadInput("only a sum of floats has a mean");
  }
  Shape shape = ShapeOf(getInput());
  int64_t limit = std::ssize(shape);
  for (const int64_t axis : llvm::reverse(getAxes())) {
    if (axis < 0 || axis >= limit) {
      return BadInput("axis {} is out of order, or not one of {}", axis, RankOf(getInput()));
    }
    shape.erase(shape.begin() + axis);
    limit = axis;
  }
  return WithShape(getInput(), shape);
}

Status ReduceOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const HostTensor& input = inputs[0];
  Sizes kept = input.sizes();
  int64_t terms = 1;
  for (const int64_t axis : getAxes()) terms *= std::exchange(kept[axis], 1);
  Sizes strides = Strides(kept);
  for (const int64_t axis : getAxes()) strides[axis] = 0;

  VisitArithmetic(input.type(), [&]<typename T>(T) {
    std::vector<T> totals(result.count(), IdentityOf(getFn(), input.type()).Get<T>(0));
    const Fn fn = getFn();
    // The index counts rows of the last axis.
    const int64_t length = kept.empty() ? 1 : input.sizes().back();
    const int64_t step = kept.empty() ? 0 : strides.back();
    Sizes index(std::max<size_t>(kept.size(), 1) - 1);
    std::vector<T> terms_of_row(length);
    for (int64_t row = 0, count = input.count(); row < count; row += length) {
      T* total =
          &totals[std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0})];
      std::span<T> rest = terms_of_row;
      input.Read(row, rest);
      // A row that has one total is folded in halves, so that each step is a loop over vectors.
      for (; step == 0 && rest.size() > 1; rest = rest.first(rest.size() - rest.size() / 2)) {
        ApplyFn(fn, input.type(), rest.first(rest.size() / 2), rest.last(rest.size() / 2));
      }
      ApplyFn(fn, input.type(), {total, rest.size()}, rest);
      Advance(index, input.sizes());
    }
    for (int64_t i = 0; i < std::ssize(totals); ++i) {
      result.Set(i, getMean() ? totals[i] / static_cast<T>(terms) : totals[i]);
    }
  });
  return {};
}

mlir::Value ReduceOp::Fold(GraphBuilder& graph) {
  const auto is_unit = [&](int64_t axis) { return ShapeOf(getInput())[axis] == 1; };
  return llvm::all_of(getAxes(), is_unit) ? graph.Reshape(getInput(), getType().shape())
                                          : mlir::Value();
}

mlir::Value ReduceOp::Gradient(GraphBuilder& graph, unsigned, mlir::Value gradient) {
  const Term x(graph, getInput());
  Shape in_place = ShapeOf(x);
  Dim terms = 1;
  for (const int64_t axis : getAxes()) terms = terms * std::exchange(in_place[axis], 1);
  const Term g(graph, graph.Reshape(gradient, in_place));
  if (getFn() == Fn::kAdd) {
    return graph.Broadcast(getMean() ? (g.Widened() / terms).As(ElementOf(g)) : g, ShapeOf(x));
  }
  const auto count = [&](Term truths) {
    return Term(graph, graph.ReduceInPlace(Fn::kAdd, truths.As(ElementOf(x)), getAxes()));
  };
  if (getFn() == Fn::kMul) {
    // The product of the others is zero unless no other is.
    const Term is_zero = Equal(x, 0.0);
    const Term factors = Select(~is_zero, x, 1.0);
    const Term scaled = g * graph.ReduceInPlace(Fn::kMul, factors, getAxes());
    return Select(Equal(count(is_zero), is_zero.As(ElementOf(x))), scaled / factors, 0.0);
  }
  const Term is_extreme = Equal(x, graph.Reshape(getResult(), in_place));
  return Select(is_extreme, g / count(is_extreme), 0.0);
}

ShardingRule ReduceOp::Sharding() {
  using Role = ShardingRule::Factor::Role;
  ShardingRule rule(*this);
  rule.is_linear = getFn() == Fn::kAdd;
  for (int64_t axis = 0, kept = 0; axis < RankOf(getInput()); ++axis) {
    const Dim& size = ShapeOf(getInput())[axis];
    if (llvm::is_contained(getAxes(), axis)) {
      // A term of a sum in a half type could overflow where the whole does not.
      const bool is_wide = !IsFloat(ElementOf(*this)) || ByteSize(ElementOf(*this)) > 2;
      rule.Add({size, rule.is_linear && is_wide ? Role::kSummed : Role::kCombined}, {{0, axis}});
    } else {
      rule.Add({size}, {{0, axis}, {ShardingRule::kResult, kept++}});
    }
  }
  return rule;
}

// A mean is a sum over the count of all ranks, and never a mean of means.
mlir::Value ReduceOp::Localize(GraphBuilder& graph, Part& part) {
  if (llvm::none_of(getAxes(), [&](int64_t axis) { return part.IsSplit(axis); })) return {};
  const Term total(graph, part.Combine(getFn(), graph.Reduce(getFn(), graph.Widen(part.operands[0]),
                                                             getAxes())));
  const Dim count = Product(Permute(ShapeOf(getInput()), getAxes()));
  return (getMean() ? total / count : total).As(ElementOf(*this));
}

Result<TensorType> ScanOp::InferType() {
  INGOT_RETURN_IF_ERROR(CheckReduction(getFn(), ElementOf(getInput())));
  if (RankOf(getInput()) == 0) return BadInput("needs rows, not a scalar");
  return getInput().getType();
}

Status ScanOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  VisitArithmetic(result.type(), [&]<typename T>(T) {
    TransformRows<T>(inputs[0], result, [&](std::vector<T>& row) {
      for (size_t i = 1; i < row.size(); ++i) {
        row[i] = ApplyFn(getFn(), result.type(), row[i - 1], row[i]);
      }
    });
  });
  return {};
}

bool ScanOp::HasGradient() { return getFn() == Fn::kAdd || getFn() == Fn::kMul; }

mlir::Value ScanOp::Gradient(GraphBuilder& graph, unsigned, mlir::Value gradient) {
  const Term g(graph, gradient);
  if (getFn() == Fn::kAdd) return SumToEnd(g, graph);
  // A row's first zero has the gradient that it would have as a one, and what follows it has none.
  const Term x(graph, getInput());
  const Term is_zero = Equal(x, 0.0);
  const Term zeros(graph, graph.Scan(Fn::kAdd, is_zero.As(ElementType::kI64)));
  const Term is_first = is_zero & Equal(zeros, 1.0);
  const Term at_first = SumToEnd(g * graph.Scan(Fn::kMul, Select(~is_first, x, 1.0)), graph);
  return Select(Equal(zeros, 0.0), SumToEnd(g * getResult(), graph) / x,
                Select(is_first, at_first, 0.0));
}

ShardingRule ScanOp::Sharding() { return ShardingRule::OfRows(*this); }

Result<TensorType> SoftmaxOp::InferType() { return TypeOfFloatRows(getInput()); }

Status SoftmaxOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  TransformRows<double>(inputs[0], result, [&](std::vector<double>& row) {
    const double max = std::ranges::max(row);
    // The sum of the powers without one maximum's 1, beside which a small sum would be lost.
    auto rest = static_cast<double>(std::ranges::count(row, max) - 1);
    for (const double x : row) rest += x - max == 0 ? 0 : std::exp(x - max);
    for (double& x : row)
      x = getLog() ? x - max - std::log1p(rest) : std::exp(x - max) / (1 + rest);
  });
  return {};
}

mlir::Value SoftmaxOp::Gradient(GraphBuilder& graph, unsigned, mlir::Value gradient) {
  const Term g(graph, gradient);
  const Term y(graph, getResult());
  if (getLog()) return g - Exp(y) * RowSum(g, graph);
  // A row that is masked whole is NaN. Models replace it by zeros, and expect no gradient from it.
  return Select(Equal(y, y), y * (g - RowSum(g * y, graph)), 0.0);
}

ShardingRule SoftmaxOp::Sharding() { return ShardingWithinRows(*this); }

mlir::Value SoftmaxOp::Localize(GraphBuilder& graph, Part& part) {
  if (!part.IsSplit(RankOf(*this) - 1)) return {};
  const Term x = Term(graph, part.operands[0]).Widened();
  const Term shifted = x - WholeRow(Fn::kMax, x, graph, part);
  const Term powers = Exp(shifted);
  const Term sum = WholeRow(Fn::kAdd, powers, graph, part);
  return (getLog() ? shifted - Log(sum) : powers / sum).As(ElementOf(*this));
}

Result<TensorType> NormalizeOp::InferType() { return TypeOfFloatRows(getInput()); }

Status NormalizeOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  TransformRows<double>(inputs[0], result, [&](std::vector<double>& row) {
    const auto count = static_cast<double>(row.size());
    const double center = getCentered() ? std::accumulate(row.begin(), row.end(), 0.0) / count : 0;
    for (double& x : row) x -= center;
    const double squares = std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
    for (double& x : row) x /= std::sqrt(squares / count + getEpsilon().convertToDouble());
  });
  return {};
}

mlir::Value NormalizeOp::Gradient(GraphBuilder& graph, unsigned, mlir::Value gradient) {
  // The forward pass works this out, and need not keep the input.
  GraphBuilder forward(*this);
  Term deviation = Term(forward, getInput()).Widened();
  if (getCentered()) deviation = deviation - RowSum(deviation, forward, /*mean=*/true);
  const Term variance = RowSum(deviation * deviation, forward, /*mean=*/true);
  const Term scale = 1.0 / Sqrt(variance + getEpsilon().convertToDouble());

  const Term g(graph, gradient);
  const Term y(graph, getResult());
  Term across = g - y * RowSum(g * y, graph, /*mean=*/true);
  if (getCentered()) across = across - RowSum(g, graph, /*mean=*/true);
  return across * scale.As(ElementOf(g));
}

ShardingRule NormalizeOp::Sharding() { return ShardingWithinRows(*this); }

mlir::Value NormalizeOp::Localize(GraphBuilder& graph, Part& part) {
  if (!part.IsSplit(RankOf(*this) - 1)) return {};
  const auto mean = [&](Term terms) {
    return WholeRow(Fn::kAdd, terms, graph, part) / ShapeOf(*this).back();
  };
  Term deviation = Term(graph, part.operands[0]).Widened();
  if (getCentered()) deviation = deviation - mean(deviation);
  const Term spread = Sqrt(mean(deviation * deviation) + getEpsilon().convertToDouble());
  return (deviation / spread).As(ElementOf(*this));
}

}  // namespace ingot
