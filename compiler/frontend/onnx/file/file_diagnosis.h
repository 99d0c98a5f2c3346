// Tells what a file is that should have been an ONNX model.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_FILE_FILE_DIAGNOSIS_H_
#define INGOT_COMPILER_FRONTEND_ONNX_FILE_FILE_DIAGNOSIS_H_

#include <string_view>

namespace ingot::frontend::onnx {

bool IsGitLfsPointer(std::string_view contents);

// Completes the sentence "The file is ...", for contents that did not parse as a model.
std::string_view DiagnoseModelFile(std::string_view contents);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_FILE_FILE_DIAGNOSIS_H_
