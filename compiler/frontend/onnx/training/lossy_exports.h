// Most exporters write a model for inference, and training such a file trains another model than
// the user's. This finds the signs.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_TRAINING_LOSSY_EXPORTS_H_
#define INGOT_COMPILER_FRONTEND_ONNX_TRAINING_LOSSY_EXPORTS_H_

#include "compiler/frontend/import_options.h"
#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::frontend::onnx {

// Rejects a file that shows one, and names the route that keeps the whole model.
void RejectLossyExport(const Model& model, const Freezing& freezing);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_TRAINING_LOSSY_EXPORTS_H_
