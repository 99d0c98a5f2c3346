// Ingot's own operators, which say what ONNX cannot: where no gradient flows. They occur only in a
// model's graphs for training.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_TRAINING_GRADIENT_OPERATORS_H_
#define INGOT_COMPILER_FRONTEND_ONNX_TRAINING_GRADIENT_OPERATORS_H_

#include <string_view>

#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {

inline constexpr std::string_view kOwnDomain = "ai.ingot";

// StopGradient(x) is x. Embedding(table, indices) is a Gather, whose row `padding_idx` gets no
// gradient.
const OperatorTable& GradientOperators();

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_TRAINING_GRADIENT_OPERATORS_H_
