// Matmuls.

#include <cmath>
#include <string>

#include "compiler/frontend/onnx/operators/helpers/einsum_equation.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

// [batch..., rows, k] times [batch..., k, n], with the batch axes broadcast.
Value Multiply(Value lhs, Value rhs, Builder& graph) {
  const Dims a = ShapeOf(lhs);
  const Dims b = ShapeOf(rhs);
  const Dim& lhs_depth = a.back();
  const Dim& rhs_depth = b[b.size() - 2];
  if (lhs_depth.is_constant() && rhs_depth.is_constant() && lhs_depth != rhs_depth) {
    Reject("cannot multiply {} by {}", ToString(a), ToString(b));
  }
  const Dim depth = graph.Unify(lhs_depth, rhs_depth);
  const Dims lhs_batch = a.first(a.size() - 2);
  const Dims rhs_batch = b.first(b.size() - 2);
  lhs = graph.Conform(lhs, Join({a.first(a.size() - 1), Shape{depth}}));
  rhs = graph.Conform(rhs, Join({rhs_batch, Shape{depth, b.back()}}));

  const Shape batch = graph.BroadcastShape(lhs_batch, rhs_batch);
  lhs = graph.Stretch(lhs, Join({batch, Dims(ShapeOf(lhs)).last(2)}));
  const Shape matrix = {depth, b.back()};
  // A matrix that serves the whole batch makes rows of the batch axes.
  if (Product(rhs_batch) == 1 && !std::ranges::equal(rhs_batch, batch)) {
    return graph.Dot(lhs, graph.Reshape(rhs, matrix));
  }
  return graph.Dot(lhs, graph.Stretch(rhs, Join({batch, matrix})));
}

// Either factor may be a vector.
Value MultiplyAny(Value a, Value b, Builder& graph) {
  const Value lhs = RankOf(a) == 1 ? graph.InsertAxis(a, 0) : a;
  Value product = Multiply(lhs, RankOf(b) == 1 ? graph.InsertAxis(b, 1) : b, graph);
  if (RankOf(a) == 1) product = graph.RemoveAxis(product, RankOf(product) - 2);
  if (RankOf(b) == 1) product = graph.RemoveAxis(product, RankOf(product) - 1);
  return product;
}

Outputs MatMul(const Node& node, Builder& graph) {
  const Value a = node.InputOfRank(0, 1, kMostAxes);
  return MultiplyAny(a, node.InputOfRank(1, 1, kMostAxes), graph);
}

Outputs Gemm(const Node& node, Builder& graph) {
  const ElementType type = ElementOf(node.Input(0));
  const double alpha = node.Float("alpha", 1);
  const double beta = node.Float("beta", 1);
  const auto oriented = [&](Value x, std::string_view transposed) {
    // The matmul may be beyond f16 until it is scaled.
    if (type == ElementType::kF16 && alpha != 1) x = graph.Widen(x);
    const int64_t last = RankOf(x) - 1;
    return node.Flag(transposed) && last > 0 ? graph.MoveAxis(x, last, last - 1) : x;
  };
  const auto is_natural = [](double factor) { return factor >= 0 && factor == std::floor(factor); };
  const bool holds_factors = IsFloat(type) || (is_natural(alpha) && is_natural(beta));
  const auto scaled = [&](Term x, double factor) {
    return (holds_factors ? x.Widened() : x.As(ElementType::kF64)) * factor;
  };
  const Value a = node.opset() < 29 ? node.InputOfRank(0, 2, 2) : node.InputOfRank(0, 1, kMostAxes);
  const Value lhs = oriented(a, "transA");
  const Term product(graph, MultiplyAny(lhs, oriented(node.InputOfRank(1, 2, 2), "transB"), graph));
  node.IgnoreInput(2);  // With a beta of 0, not even its NaN counts.
  Term y = scaled(product, alpha);
  if (node.HasInput(2) && beta != 0) y = y + graph.Stretch(scaled(node.Input(2), beta), ShapeOf(y));
  return y.As(type);
}

// A tensor with a label for each axis.
struct Factor {
  Value tensor;
  std::string labels;

  Shape SizesOf(std::string_view wanted) const {
    Shape sizes;
    for (const char label : wanted) sizes.push_back(ShapeOf(tensor)[labels.find(label)]);
    return sizes;
  }
};

// The labels that are also in `others`, or those that are not.
std::string Among(std::string labels, std::string_view others, bool wanted = true) {
  std::erase_if(labels, [&](char label) { return llvm::is_contained(others, label) != wanted; });
  return labels;
}

Value Arrange(const Factor& factor, std::string_view order, Builder& graph) {
  Sizes permutation;
  for (const char label : order) {
    permutation.push_back(static_cast<int64_t>(factor.labels.find(label)));
  }
  return graph.Transpose(factor.tensor, permutation);
}

Factor TakeDiagonals(Factor factor, Builder& graph) {
  for (int64_t axis = std::ssize(factor.labels) - 1; axis > 0; --axis) {
    const auto first = static_cast<int64_t>(factor.labels.find(factor.labels[axis]));
    if (first == axis) continue;
    const Shape& shape = ShapeOf(factor.tensor);
    const Value positions = graph.Iota(graph.Unify(shape[first], shape[axis]));
    factor.tensor =
        graph.Gather(graph.MoveAxis(factor.tensor, axis, first), {positions, positions}, first);
    factor.labels.erase(axis, 1);
  }
  return factor;
}

Factor SumAllBut(const Factor& factor, std::string_view kept, Builder& graph) {
  Sizes axes = AxisRange(0, RankOf(factor.tensor));
  std::erase_if(axes, [&](int64_t axis) { return llvm::is_contained(kept, factor.labels[axis]); });
  return {graph.Reduce(Fn::kAdd, factor.tensor, axes), Among(factor.labels, kept)};
}

// Multiplies two factors, and sums over the labels that are not `kept`.
Factor Contract(Factor a, Factor b, const std::string& kept, Builder& graph) {
  a = SumAllBut(a, kept + b.labels, graph);
  b = SumAllBut(b, kept + a.labels, graph);
  const std::string shared = Among(a.labels, b.labels);
  const std::string batch = Among(shared, kept);
  const std::string summed = Among(shared, kept, false);
  const std::string rows = Among(a.labels, shared, false);
  const std::string columns = Among(b.labels, shared, false);

  const Shape batch_sizes = graph.BroadcastShape(a.SizesOf(batch), b.SizesOf(batch));
  const Shape depths = graph.BroadcastShape(a.SizesOf(summed), b.SizesOf(summed));
  const auto matrices = [&](const Factor& factor, const std::string& order, const Shape& first,
                            const Shape& second) {
    const Value whole =
        graph.Stretch(Arrange(factor, batch + order, graph), Join({batch_sizes, first, second}));
    return graph.Reshape(whole, Join({batch_sizes, Shape{Product(first), Product(second)}}));
  };
  const Value lhs = matrices(a, rows + summed, a.SizesOf(rows), depths);
  const Value rhs = matrices(b, summed + columns, depths, b.SizesOf(columns));
  const Value product = summed.empty() ? graph.Map(Fn::kMul, {lhs, rhs}) : graph.Dot(lhs, rhs);
  return {graph.Reshape(product, Join({batch_sizes, a.SizesOf(rows), b.SizesOf(columns)})),
          batch + rows + columns};
}

// Contracts the operands in pairs, from left to right.
Outputs Einsum(const Node& node, Builder& graph) {
  const Values inputs = node.Inputs();
  Sizes ranks;
  for (const Value input : inputs) ranks.push_back(RankOf(input));
  const auto [labels, output] = ParseEinsumEquation(node.Get<std::string_view>("equation"), ranks);

  Factor product = TakeDiagonals({inputs[0], labels[0]}, graph);
  for (size_t i = 1; i < inputs.size(); ++i) {
    std::string kept = output;
    for (const std::string& later : llvm::drop_begin(labels, i + 1)) kept += later;
    product = Contract(product, TakeDiagonals({inputs[i], labels[i]}, graph), kept, graph);
  }
  return Arrange(SumAllBut(product, output, graph), output, graph);
}

}  // namespace

OperatorTable MatrixOperators() { return {{"Einsum", Einsum}, {"Gemm", Gemm}, {"MatMul", MatMul}}; }

}  // namespace ingot::frontend::onnx
