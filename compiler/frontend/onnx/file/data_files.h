// The files that belong to an ONNX model besides its own.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_FILE_DATA_FILES_H_
#define INGOT_COMPILER_FRONTEND_ONNX_FILE_DATA_FILES_H_

#include <string>
#include <vector>

namespace ingot {

// Each path at which the model's external data may lie, whether or not the graph reads it. A file
// that is not a model has none; importing it gives the reason.
std::vector<std::string> ExternalDataFiles(const std::string& model_path);

}  // namespace ingot

#endif  // INGOT_COMPILER_FRONTEND_ONNX_FILE_DATA_FILES_H_
