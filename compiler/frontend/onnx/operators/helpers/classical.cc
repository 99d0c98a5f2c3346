#include "compiler/frontend/onnx/operators/helpers/classical.h"

#include <cmath>
#include <numbers>

namespace ingot::frontend::onnx {
namespace {

// ONNX's reference and ONNX Runtime both take Winitzki's approximation for the inverse of erf.
Term Probit(Term p) {
  constexpr double kShape = 0.147;
  const Term x = p * 2.0 - 1.0;
  const Term log = Log((1.0 - x) * (x + 1.0));
  const Term middle = log * 0.5 + 2 / (std::numbers::pi * kShape);
  // sqrt(middle^2 - log / kShape) - middle, in a form that does not cancel near one half.
  const Term root = Sqrt(middle * middle - log / kShape);
  const Term square = Select(middle > 0.0, log / -kShape / (root + middle), root - middle);
  return Sqrt(square * 2.0) * x.Apply(Fn::kSign);
}

// A score of about zero takes no part.
Term SoftmaxZero(Term scores, Builder& graph) {
  const Term counted = Select(~(Abs(scores) <= 1e-7), scores, -HUGE_VAL);
  return {graph, graph.Softmax(counted)};
}

}  // namespace

Floats NumbersOf(const Node& node, std::string_view name) {
  const Attribute* attribute = node.FindAttribute(name);
  if (attribute == nullptr) return {};
  if (const auto* ints = std::get_if<Sizes>(&attribute->value)) return {ints->begin(), ints->end()};
  if (!std::holds_alternative<StoredTensor>(attribute->value)) return node.Get<Floats>(name);
  const HostTensor tensor = ValueOrReject(node.Get<StoredTensor>(name));
  Floats elements(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i) elements[i] = tensor.Get<double>(i);
  return elements;
}

Term FeatureRows(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 1, 2);
  const Term rows = RankOf(x) == 1 ? Term(graph, graph.InsertAxis(x, 0)) : x;
  return ElementOf(x) == ElementType::kF64 ? rows : rows.As(ElementType::kF32);
}

Transform TransformOf(const Node& node) {
  const Names names = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<Transform>(llvm::find(names, node.Choice("post_transform", names)) -
                                names.begin());
}

Term Transformed(Term scores, Transform transform, Builder& graph) {
  // clang-format off
  switch (transform) {
    case Transform::kSoftmax: return {graph, graph.Softmax(scores)};
    case Transform::kLogistic: return scores.Apply(Fn::kSigmoid);
    case Transform::kSoftmaxZero: return SoftmaxZero(scores, graph);
    case Transform::kProbit: return Probit(scores);
    case Transform::kNone: break;
  }
  // clang-format on
  return scores;
}

Term TransformedIfSeveral(Term scores, Transform transform, Builder& graph) {
  const bool applies = ShapeOf(scores)[1] != 1 || transform == Transform::kProbit;
  return applies ? Transformed(scores, transform, graph) : scores;
}

Term BothClasses(Term score, bool is_probability, Transform transform, Builder& graph) {
  if (transform == Transform::kProbit) {
    Reject("post_transform PROBIT is not defined where two classes have one score");
  }
  const bool is_logistic = transform == Transform::kLogistic;
  const Term first = is_probability && !is_logistic ? 1.0 - score : -score;
  const Term both(graph, graph.Append({first, score}, 1));
  return is_logistic ? both.Apply(Fn::kSigmoid) : both;
}

Labels ClassLabels(const Node& node, std::string_view integers) {
  const Names strings = node.Find<Names>("classlabels_strings").value_or(Names());
  const Labels labels{{strings.begin(), strings.end()},
                      node.Find<Sizes>(integers).value_or(Sizes())};
  if (labels.strings.empty() == labels.integers.empty()) {
    Reject("needs either classlabels_strings or {}", integers);
  }
  return labels;
}

Term BestColumn(Term scores, Builder& graph) {
  const Term is_best = ~(scores < graph.ReduceInPlace(Fn::kMax, scores, {1}));
  const Term column(graph, graph.Coordinates(ShapeOf(scores), 1));
  return {graph, graph.Reduce(Fn::kMin, Select(is_best, column, ShapeOf(scores)[1] - 1), {1})};
}

Operand LabelsAt(Term positions, const Labels& labels, const Node& node, Builder& graph) {
  if (!labels.strings.empty()) return Labelled{positions, labels};
  if (labels.integers == AxisRange(0, labels.size())) return Value(positions);
  return graph.Gather(Table(node, ElementType::kI64, labels.integers, graph), {positions}, 0);
}

}  // namespace ingot::frontend::onnx
