// The front end for ONNX. docs/operators.md says what it accepts.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_ONNX_FILE_H_
#define INGOT_COMPILER_FRONTEND_ONNX_ONNX_FILE_H_

#include <span>

#include "compiler/frontend/model_file.h"

namespace ingot::frontend::onnx {

Result<std::unique_ptr<ModelFile>> OpenOnnx(const std::string& path,
                                            std::span<const std::string> op_libraries = {});

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_ONNX_FILE_H_
