// The nodes of a graph in text, for strategies.
//
// A node is all the operations that have one name as their location: `loc("fc1")`. Its inputs are
// the tensors that they read from elsewhere, in the order of their first use, and weights count
// among those. Its outputs are the results that something else reads. An operation with no name is
// a node of its own, named after its kind and its number among those: "dot.0".

#ifndef INGOT_COMPILER_FRONTEND_TEXT_TEXT_NODES_H_
#define INGOT_COMPILER_FRONTEND_TEXT_TEXT_NODES_H_

#include "compiler/frontend/builder/node_marks.h"
#include "ops/model.h"

namespace ingot::frontend {

// Gives the nodes of @predict the marks that `marks` asks for.
void MarkNodes(const Graph& graph, NodeMarks& marks);

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_TEXT_TEXT_NODES_H_
