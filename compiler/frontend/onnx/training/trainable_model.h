// Imports an ONNX model in the forms that a training bundle is made from.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_TRAINING_TRAINABLE_MODEL_H_
#define INGOT_COMPILER_FRONTEND_ONNX_TRAINING_TRAINABLE_MODEL_H_

#include "compiler/frontend/builder/graph_import.h"
#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::frontend::onnx {

// Leaves out the roles and the nodes.
ImportedModel ImportTrainable(const Model& model, const ImportOptions& options,
                              const Freezing& freezing, ImportContext& context);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_TRAINING_TRAINABLE_MODEL_H_
