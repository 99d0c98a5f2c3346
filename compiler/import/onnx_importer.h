// Turns an ONNX file into a graph. docs/operators.md says what it accepts.

#ifndef INGOT_COMPILER_IMPORT_ONNX_IMPORTER_H_
#define INGOT_COMPILER_IMPORT_ONNX_IMPORTER_H_

#include <string>

#include "base/status.h"
#include "compiler/import/import_options.h"
#include "ops/model.h"

namespace ingot {

// The same file and options give the same module and the same names of weights. The weights keep
// the model's files mapped.
Result<Graph> ImportOnnx(const std::string& path, const ImportOptions& options,
                         mlir::MLIRContext& context);

}  // namespace ingot

#endif  // INGOT_COMPILER_IMPORT_ONNX_IMPORTER_H_
