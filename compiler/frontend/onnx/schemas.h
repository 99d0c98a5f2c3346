// The versions of ONNX's operators, and which of them the importer implements.
//
// A node means the newest version of its operator that is no newer than the model's opset. The
// versions come from the `onnx` package when Ingot is built, and implemented_schemas.txt lists
// those that have been read and implemented. So a later `onnx` makes no new version pass unread.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_SCHEMAS_H_
#define INGOT_COMPILER_FRONTEND_ONNX_SCHEMAS_H_

#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::frontend::onnx {

// Rejects a node unless, under these opsets, it means a version that is implemented.
void CheckSchema(const NodeDef& node, const Opsets& opsets);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_SCHEMAS_H_
