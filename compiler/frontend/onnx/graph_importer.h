// Walks a model's nodes: looks up their inputs, expands their operators, and inlines calls of the
// model's functions.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_GRAPH_IMPORTER_H_
#define INGOT_COMPILER_FRONTEND_ONNX_GRAPH_IMPORTER_H_

#include "compiler/frontend/builder/graph_import.h"
#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::frontend::onnx {

// Returns the outputs of the model's graph. A sequence gives "name.0", "name.1", ..., or one tensor
// of rows if its length is not fixed, and an empty optional gives none. An entry of `inputs`
// overrides an initializer.
std::vector<NamedValue> ImportGraph(const Model& model, const GraphInputs& inputs,
                                    ImportContext& context, Builder& graph);

// Rejects a model that has operators with no expansion, and lists them all.
void CheckOperators(const Model& model);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_GRAPH_IMPORTER_H_
