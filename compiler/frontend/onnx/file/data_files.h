// The files that belong to an ONNX model besides its own.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_FILE_DATA_FILES_H_
#define INGOT_COMPILER_FRONTEND_ONNX_FILE_DATA_FILES_H_

#include <set>
#include <string>
#include <vector>

#include "compiler/frontend/onnx/onnx-ml.upb.h"

namespace ingot::frontend::onnx {

// The files of external data, as the model names them.
std::set<std::string> ExternalDataLocations(const onnx_ModelProto* model);

// Each path at which the model's external data may lie, whether or not the graph reads it.
std::vector<std::string> ExternalDataFiles(const onnx_ModelProto* model, const std::string& path);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_FILE_DATA_FILES_H_
