#include "compiler/frontend/onnx/strings.h"

#include <set>

namespace ingot::frontend::onnx {

Labelled StoredStrings(const StringTensor& stored, Builder& graph) {
  const Shape shape(stored.sizes.begin(), stored.sizes.end());
  return {graph.Regroup(graph.Iota(std::ssize(stored.elements)), graph.AsShape(shape)),
          {{stored.elements.begin(), stored.elements.end()}}};
}

std::optional<Labels> UnwrapStrings(const NodeDef& node, Operands& inputs) {
  static const std::set<std::string_view> kMovers = {"ArrayFeatureExtractor",
                                                     "Concat",
                                                     "Expand",
                                                     "Flatten",
                                                     "Gather",
                                                     "GatherElements",
                                                     "Reshape",
                                                     "Slice",
                                                     "Split",
                                                     "Squeeze",
                                                     "Transpose",
                                                     "Unsqueeze"};
  const auto* first = inputs.empty() ? nullptr : std::get_if<Labelled>(inputs.data());
  if (first == nullptr || !first->holds_strings() || !kMovers.contains(node.type) ||
      !(node.domain.empty() || node.domain == "ai.onnx.ml")) {
    return std::nullopt;
  }
  Labels labels = first->labels;
  for (Operand& input : std::span(inputs).first(node.type == "Concat" ? inputs.size() : 1)) {
    const auto* strings = std::get_if<Labelled>(&input);
    if (strings == nullptr || strings->labels != labels) {
      Reject("joins strings that come from different lists, which is not supported");
    }
    input = Value(strings->tensor);
  }
  return labels;
}

void WrapStrings(const Labels& labels, Operands& outputs) {
  for (Operand& output : outputs) output = Labelled{std::get<Value>(output), labels};
}

}  // namespace ingot::frontend::onnx
