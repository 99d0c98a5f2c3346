// Reads a model: an ONNX file, or the graph dialect as text if its name ends in .mlir.

#ifndef INGOT_COMPILER_DRIVER_LOAD_GRAPH_H_
#define INGOT_COMPILER_DRIVER_LOAD_GRAPH_H_

#include <string>
#include <vector>

#include "compiler/frontend/onnx/onnx_importer.h"

namespace ingot {

Result<Graph> LoadGraph(const std::string& path, const ImportOptions& options,
                        mlir::MLIRContext& context);

// The other files from which LoadGraph may read: external data, and the ONNX file that a graph in
// text takes its weights from.
std::vector<std::string> FilesOfWeights(const std::string& path);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_LOAD_GRAPH_H_
