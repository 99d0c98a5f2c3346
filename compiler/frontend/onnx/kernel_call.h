// Expands a node whose operator is a user's kernel: runs its shape rule, and adds the call.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_KERNEL_CALL_H_
#define INGOT_COMPILER_FRONTEND_ONNX_KERNEL_CALL_H_

#include "base/libraries/ingot_op.h"
#include "compiler/frontend/onnx/node.h"

namespace ingot::frontend::onnx {

// `library` is the file that has `op`.
Values CallKernel(const ingot_op& op, Value library, const Node& node, Builder& graph);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_KERNEL_CALL_H_
