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

// Whether the operation is a whole algorithm, into whose kernel nothing is fused.
bool IsAlgorithm(mlir::Operation* op);

// The elements that a pointwise operation may read for its result's element at `index`. A position
// that is looked up in data is a symbol of its own, times `index`'s part in the look-up.
std::vector<ElementSource> ReadsOf(mlir::Operation* op, const Index& index);

// Whether stepping `position` moves `index` through a tensor of `shape` one element at a time.
bool IsContiguous(const Index& index, const Shape& shape, const Dim& position);

// The operations of a kernel that are not pointwise, in order.
std::vector<mlir::Operation*> AnchorsOf(KernelOp kernel);

// The condition of the `select` that ends `kernel`, if that has kOnDemandAttribute; otherwise null.
mlir::Value DemandOf(KernelOp kernel);

// Whether `value` is cheap arithmetic on tensors that repeat along some of its axes, as a causal
// mask is on a row and a column. Such a table is better computed where it is read than stored.
bool IsTable(mlir::Value value);
// Whether `op` is a `map` that takes no more than a few instructions.
bool IsCheapMap(mlir::Operation* op);

// A size to plan by, which is at least 1: the value at each symbol's typical size, or at a middling
// one if it has none. What is planned so must still be right, and in proportion, at any other size.
int64_t Typical(const Dim& dim);
// The same, with a symbol that has no typical size at its bound. It is for a choice that costs a
// small tensor little, and saves a large one much.
int64_t Ample(const Dim& dim);
// The opposite: such a symbol is as small as it may be, short of 0.
int64_t Modest(const Dim& dim);

}  // namespace ingot

#endif  // INGOT_OPS_READS_H_
