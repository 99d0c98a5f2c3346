// Turns a model's main graph into a module, as often as it takes to learn its sizes.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_MODEL_IMPORTER_H_
#define INGOT_COMPILER_FRONTEND_ONNX_MODEL_IMPORTER_H_

#include <set>
#include <string>

#include "compiler/frontend/builder/builder.h"
#include "compiler/frontend/builder/rejection.h"
#include "compiler/frontend/import_options.h"
#include "compiler/frontend/onnx/file/onnx_model.h"
#include "compiler/frontend/onnx/onnx_importer.h"

namespace ingot::onnx {

// What the graph is for.
struct Purpose {
  Behaviour::Mode mode = Behaviour::Mode::kAsWritten;
  bool has_loss = false;  // Then it has one seed for all nodes, and open values.
  bool has_unbiased_variance = false;
  // The initializers whose values may change, each of which is one `weight`, however small.
  std::set<std::string> variables;
  // Those of them that batch norm is to update. Their next values follow the model's outputs.
  std::set<std::string> statistics;
};

StepGraph Import(const Model& model, const ImportOptions& options, const Purpose& purpose,
                 mlir::MLIRContext& context);

Weights InitializersOf(const Model& model, const ImportOptions& options);

// Turns what `import` throws into a status.
template <typename Import>
auto Guarded(const std::string& path, mlir::MLIRContext& context, Import import)
    -> Result<std::invoke_result_t<Import, const Model&>> {
  LoadGraphDialects(context);
  try {
    return import(ReadModel(path));
  } catch (const Rejection& rejection) {
    return BadInput("{}", rejection.what());
  } catch (const std::exception& error) {
    return Failed("cannot import '{}': {}", path, error.what());
  }
}

}  // namespace ingot::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_MODEL_IMPORTER_H_
