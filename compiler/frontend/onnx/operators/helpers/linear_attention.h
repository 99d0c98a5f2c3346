// Linear attention: a recurrence whose state S is a matrix for each head. For each token,
//
//   S = exp(decay) S;   u = rate (value - key S);   S = S + outer(key, u);   output = query S
//
// Without a rate, u is the value.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_LINEAR_ATTENTION_H_
#define INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_LINEAR_ATTENTION_H_

#include "compiler/frontend/builder/builder.h"

namespace ingot::frontend::onnx {

// All are f32, and start with [batch, heads, tokens].
struct LinearAttentionInputs {
  Value queries;  // [..., queries that share the head, key size]
  Value keys;     // [..., key size]
  Value values;   // [..., value size]
  Value decays;   // [..., 1] or [..., key size], or null.
  Value rates;    // [..., 1], or null.
};

struct LinearAttentionResults {
  Value outputs;  // [batch, heads, tokens, queries that share the head, value size]
  Value state;    // [batch, heads, key size, value size]
  Value history;  // The state after each token, along a new first axis. Null unless asked for.
};

LinearAttentionResults AttendLinearly(const LinearAttentionInputs& inputs, Value state,
                                      bool keeps_history, Builder& graph);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_LINEAR_ATTENTION_H_
