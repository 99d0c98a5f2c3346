// Chooses the front end for a file.

#ifndef INGOT_COMPILER_FRONTEND_OPEN_MODEL_H_
#define INGOT_COMPILER_FRONTEND_OPEN_MODEL_H_

#include <span>

#include "compiler/frontend/model_file.h"

namespace ingot {

// A name that ends in .mlir is the graph dialect as text, and any other an ONNX file. `weights` is
// a safetensors file for the former. `op_libraries` are the files of --op-library.
Result<std::unique_ptr<ModelFile>> OpenModel(const std::string& path,
                                             const std::optional<std::string>& weights = {},
                                             std::span<const std::string> op_libraries = {});

}  // namespace ingot

#endif  // INGOT_COMPILER_FRONTEND_OPEN_MODEL_H_
