#include "compiler/frontend/onnx/model_importer.h"

#include "compiler/frontend/builder/rejection.h"
#include "compiler/frontend/onnx/expansion.h"
#include "compiler/frontend/onnx/graph_importer.h"
#include "compiler/frontend/onnx/signature.h"

namespace ingot::frontend::onnx {

StepGraph Import(const Model& model, const ImportOptions& options, const Purpose& purpose,
                 ImportContext& context) {
  CheckExpansion(model);
  DimSolver solver;
  const GraphSource source{
      .signature = ReadSignature(model.graph, options, solver),
      .initializer = [&](const std::string& name) -> HostTensor {
        return *model.graph.initializers.at(name);
      },
      .expand_nodes = [&](const GraphInputs& inputs,
                          Builder& graph) { return ImportGraph(model, inputs, context, graph); }};
  try {
    return BuildGraph(source, options, purpose, solver, context);
  } catch (const Rejection&) {
    // This comes last so that an operator in a branch that is not taken does no harm.
    CheckOperators(model);
    throw;
  }
}

Weights InitializersOf(const Model& model, const ImportOptions& options) {
  Weights initializers;
  for (const auto& [name, tensor] : model.graph.initializers) {
    if (!tensor.ok() || tensor->narrow != nullptr || options.fed.contains(std::string(name)))
      continue;
    const auto bound = options.bound.find(name);
    initializers.emplace(name, bound != options.bound.end() ? bound->second : HostTensor(*tensor));
  }
  return initializers;
}

}  // namespace ingot::frontend::onnx
