// Expands a part of one operator as another operator.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_DELEGATION_H_
#define INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_DELEGATION_H_

#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {

// The first output of the operator `type`, given these inputs and the attributes of `node`.
inline Term Delegate(std::string_view type, const Node& node, const Values& inputs,
                     Builder& graph) {
  const Outputs outputs = AllOperators().at(type)(node.WithInputs(inputs), graph);
  return {graph, std::get<Value>(outputs.operands.front())};
}

// A copy of `node` that has these attributes in place of its own. They must outlive it.
inline Node WithSettings(const Node& node, const std::vector<Attribute>& settings) {
  Attributes attributes;
  for (const Attribute& setting : settings) attributes[setting.name] = &setting;
  return node.WithAttributes(attributes);
}

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_DELEGATION_H_
