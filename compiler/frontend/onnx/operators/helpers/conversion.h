// Conversions to any of ONNX's numeric types, the narrow ones included.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_CONVERSION_H_
#define INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_CONVERSION_H_

#include "compiler/frontend/onnx/node.h"

namespace ingot::frontend::onnx {

struct NumberType {
  static NumberType Numbered(int64_t number);
  static NumberType OfInput(const Node& node, size_t position);

  ElementType carrier;
  const NarrowType* narrow = nullptr;
};

// In the type for an operator's inner steps: f64 if `attribute` asks for that, and otherwise the
// wider of f32 and its own.
Term Stashed(const Node& node, Term x, std::string_view attribute = "stash_type");

// As Cast does, under the node's attributes `saturate` and `round_mode`.
Operand Convert(const Node& node, Term x, const NumberType& type, Builder& graph);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_CONVERSION_H_
