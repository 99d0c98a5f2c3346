// Strings that come from the model itself, such as the names of classes. A tensor of them holds
// positions in a list, so an operator that only moves elements needs to know nothing of them.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_STRINGS_H_
#define INGOT_COMPILER_FRONTEND_ONNX_STRINGS_H_

#include <optional>

#include "compiler/frontend/onnx/node.h"

namespace ingot::frontend::onnx {

Labelled StoredStrings(const StringTensor& stored, Builder& graph);

// If the node moves strings, replaces those inputs by their positions, and gives the list.
std::optional<Labels> UnwrapStrings(const NodeDef& node, Operands& inputs);
void WrapStrings(const Labels& labels, Operands& outputs);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_STRINGS_H_
