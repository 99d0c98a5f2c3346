// Turns an ONNX model's main graph into a module.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_MODEL_IMPORTER_H_
#define INGOT_COMPILER_FRONTEND_ONNX_MODEL_IMPORTER_H_

#include "compiler/frontend/builder/graph_import.h"
#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::frontend::onnx {

StepGraph Import(const Model& model, const ImportOptions& options, const Purpose& purpose,
                 ImportContext& context);

// Those of the main graph that have ordinary types, with any that --bind gives in their place.
Weights InitializersOf(const Model& model, const ImportOptions& options);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_MODEL_IMPORTER_H_
