// What the operators of ai.onnx.ml share. Where ONNX leaves a case open, such as a classifier with
// one score for two classes, they do what ONNX Runtime does, since converters are written for that.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_CLASSICAL_H_
#define INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_CLASSICAL_H_

#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {

using Floats = std::vector<double>;

// A vector of numbers from the node's attributes.
template <typename T>
Term Table(const Node& node, ElementType type, const std::vector<T>& entries, Builder& graph) {
  return {graph, graph.Stored(node.name() + "/table", ListTensor(type, entries))};
}

// An attribute that is a list or a tensor of numbers. Empty if the node lacks it.
Floats NumbersOf(const Node& node, std::string_view name);

// Input 0 as [rows, features], in f32 unless it is f64. A vector is one row.
Term FeatureRows(const Node& node, Builder& graph);

// As TreeEnsemble numbers them.
enum class Transform : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

// The attribute `post_transform`.
Transform TransformOf(const Node& node);
Term Transformed(Term scores, Transform transform, Builder& graph);
// The same, except that PROBIT alone applies to a single column.
Term TransformedIfSeveral(Term scores, Transform transform, Builder& graph);
// The columns of two classes, from the one column that speaks for the second.
Term BothClasses(Term score, bool is_probability, Transform transform, Builder& graph);

// Of the attribute `classlabels_strings`, or else of the one that is named.
Labels ClassLabels(const Node& node, std::string_view integers);
// The first column with each row's greatest score.
Term BestColumn(Term scores, Builder& graph);
// The label at each of `positions`.
Operand LabelsAt(Term positions, const Labels& labels, const Node& node, Builder& graph);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_CLASSICAL_H_
