// Walks a model's nodes: looks up their inputs, expands their operators, and inlines calls of the
// model's functions.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_GRAPH_IMPORTER_H_
#define INGOT_COMPILER_FRONTEND_ONNX_GRAPH_IMPORTER_H_

#include <map>
#include <string_view>

#include "compiler/frontend/builder/builder.h"
#include "compiler/frontend/import_options.h"
#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::onnx {

struct NamedValue {
  std::string name;
  Value value;
};

// Returns the outputs of the model's graph. A sequence gives "name.0", "name.1", ..., or one tensor
// of rows if its length is not fixed, and an empty optional gives none. An entry of `inputs`
// overrides an initializer.
std::vector<NamedValue> ImportGraph(const Model& model, const ImportOptions& options,
                                    const std::map<std::string_view, Value>& inputs,
                                    Builder& graph);

// Rejects a model that has operators with no expansion, and lists them all.
void CheckOperators(const Model& model);

}  // namespace ingot::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_GRAPH_IMPORTER_H_
