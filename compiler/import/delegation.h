// Expands a part of one operator as another operator.

#ifndef INGOT_COMPILER_IMPORT_DELEGATION_H_
#define INGOT_COMPILER_IMPORT_DELEGATION_H_

#include "compiler/import/operators.h"

namespace ingot::onnx {

// The first output of the operator `type`, given these inputs and the attributes of `node`.
inline Term Delegate(std::string_view type, const Node& node, const Values& inputs,
                     Builder& graph) {
  const Outputs outputs = AllOperators().at(type)(node.WithInputs(inputs), graph);
  return {graph, std::get<Value>(outputs.operands.front())};
}

// An image that has its channels last, as the standard operators take it, and back.
inline Value ToChannelsFirst(Value image, Builder& graph) {
  return graph.MoveAxis(image, RankOf(image) - 1, 1);
}
inline Value ToChannelsLast(Value image, Builder& graph) {
  return graph.MoveAxis(image, 1, RankOf(image) - 1);
}

}  // namespace ingot::onnx

#endif  // INGOT_COMPILER_IMPORT_DELEGATION_H_
