// Sorts a graph's nodes so that values are made before they are read.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_FILE_NODE_ORDER_H_
#define INGOT_COMPILER_FRONTEND_ONNX_FILE_NODE_ORDER_H_

#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::frontend::onnx {

// The node's inputs, and then what its subgraphs read from outside.
Names ValuesRead(const NodeDef& node);

// Keeps an order that is already right, and fills in `graph.captures`; subgraphs must have theirs.
// Rejects a cycle, and a value that is defined twice.
void OrderNodes(GraphDef& graph);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_FILE_NODE_ORDER_H_
