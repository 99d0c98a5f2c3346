// A model's inputs, with the user's options applied: which are fed, and of what type and shape.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_SIGNATURE_H_
#define INGOT_COMPILER_FRONTEND_ONNX_SIGNATURE_H_

#include "compiler/frontend/builder/graph_import.h"
#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::frontend::onnx {

// Declares the symbols to `solver`. Rejects options that do not suit the model.
Signature ReadSignature(const GraphDef& graph, const ImportOptions& options, DimSolver& solver);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_SIGNATURE_H_
