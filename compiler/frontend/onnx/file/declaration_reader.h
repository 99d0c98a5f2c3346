// Reads what an ONNX file declares.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_FILE_DECLARATION_READER_H_
#define INGOT_COMPILER_FRONTEND_ONNX_FILE_DECLARATION_READER_H_

#include "compiler/frontend/declaration.h"
#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::frontend::onnx {

Declaration ReadDeclaration(const Model& model);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_FILE_DECLARATION_READER_H_
