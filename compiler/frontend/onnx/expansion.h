// A few functions, each of which calls the next twice, stand for more nodes than memory holds. So
// the nodes are counted before any is built.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_EXPANSION_H_
#define INGOT_COMPILER_FRONTEND_ONNX_EXPANSION_H_

#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::frontend::onnx {

// Rejects a model with a function that calls itself, or with too many nodes once calls are
// expanded.
void CheckExpansion(const Model& model);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_EXPANSION_H_
