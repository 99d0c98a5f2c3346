// The prefixes of a graph, each a graph of its own. Compiling them shows where a fault comes in,
// and what is fused within a prefix is what is fused in the whole.

#ifndef INGOT_COMPILER_DRIVER_GRAPH_PREFIXES_H_
#define INGOT_COMPILER_DRIVER_GRAPH_PREFIXES_H_

#include <vector>

#include "ops/model.h"

namespace ingot {

// The last operation of each of the model's nodes in @predict, in order.
std::vector<mlir::Operation*> NodeEnds(const Graph& graph);

// The graph up to and including `last`, which is in @predict. Its results are the values that it
// computes from its inputs and that the rest would read. It has the same arguments, but no state.
Graph PrefixUpTo(const Graph& graph, mlir::Operation* last);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_GRAPH_PREFIXES_H_
