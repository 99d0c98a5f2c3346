// A model's inputs, with the user's options applied: which are fed, and of what type and shape.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_SIGNATURE_H_
#define INGOT_COMPILER_FRONTEND_ONNX_SIGNATURE_H_

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/shapes/element_type.h"
#include "compiler/frontend/builder/dim_solver.h"
#include "compiler/frontend/import_options.h"
#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::onnx {

struct FedInput {
  std::string_view name;
  ElementType type;
  // Each is a size, or the name of a symbol.
  std::vector<std::variant<int64_t, std::string>> dims;
};

struct Signature {
  std::vector<FedInput> fed;
  Names frozen;  // Those that are bound, or that have an initializer.
};

// Declares the symbols to `solver`. Rejects options that do not suit the model.
Signature ReadSignature(const GraphDef& graph, const ImportOptions& options, DimSolver& solver);

}  // namespace ingot::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_SIGNATURE_H_
