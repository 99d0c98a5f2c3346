// Which elements an operation reads: the view of a graph that fusion and the emitters share.

#ifndef INGOT_OPS_READS_H_
#define INGOT_OPS_READS_H_

#include <vector>

#include "ops/attribute_keys.h"
#include "ops/ops.h"

namespace ingot {

// Whether each element of the result can be computed alone, from a few elements of the operands.
// Every other operation that needs a kernel is its anchor.
bool IsPointwise(mlir::Operation* op);

// The elements that a pointwise operation may read for its result's element at `index`. A position
// that is looked up in data is a symbol of its own, times `index`'s part in the look-up.
std::vector<ElementSource> ReadsOf(mlir::Operation* op, const Index& index);

// Whether stepping `position` moves `index` through a tensor of `shape` one element at a time.
bool IsContiguous(const Index& index, const Shape& shape, const Dim& position);

// The condition of the `select` that ends `kernel`, if that has kOnDemandAttribute; otherwise null.
mlir::Value DemandOf(KernelOp kernel);

// A size to plan by: the value at middling values of the symbols, and at least 1.
int64_t Typical(const Dim& dim);

}  // namespace ingot

#endif  // INGOT_OPS_READS_H_
