// Sends each token through the experts that it has chosen, and through no others.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_EXPERT_ROUTING_H_
#define INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_EXPERT_ROUTING_H_

#include "compiler/frontend/builder/body.h"

namespace ingot::frontend::onnx {

// One expert, inside the loop over those that have tokens.
struct Expert {
  // Its part of a tensor that has one for each expert along its first axis.
  Term Own(Value stack) const { return {body, body.Row(body.Capture(stack), number)}; }

  Body& body;
  Dim number;
  Term tokens;  // [count, features]
};

// `tokens` is [rows, features], and `choices` is i64[rows, k], with numbers below `experts`.
// `compute` gives a row for each of an expert's tokens. The result is [rows, k, row length].
Term RouteToExperts(Value tokens, Value choices, const Dim& experts, Builder& graph,
                    llvm::function_ref<Value(const Expert&)> compute);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_EXPERT_ROUTING_H_
