#include "compiler/frontend/onnx/training/gradient_operators.h"

namespace ingot::frontend::onnx {
namespace {

Outputs StopGradient(const Node& node, Builder&) {
  const Term x = node.Input(0);
  return IsFloat(ElementOf(x)) ? x.Detached() : x;
}

Outputs Embedding(const Node& node, Builder& graph) {
  const Term table = node.InputOfRank(0, 2, 2);
  const Term indices = node.Indices(1);
  const Term rows(graph,
                  graph.Gather(table, {graph.WithoutWrapping(indices, ShapeOf(table)[0])}, 0));
  const Term is_padding = Equal(indices, Dim(node.Get<int64_t>("padding_idx")));
  if (!IsFloat(ElementOf(rows))) return rows;
  return Select({graph, graph.InsertAxis(is_padding, RankOf(indices))}, rows.Detached(), rows);
}

}  // namespace

const OperatorTable& GradientOperators() {
  static const OperatorTable kOperators = {{"Embedding", Embedding},
                                           {"StopGradient", StopGradient}};
  return kOperators;
}

}  // namespace ingot::frontend::onnx
