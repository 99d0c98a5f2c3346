// How a kernel's pointwise operations touch memory: what the emitters of every back end plan by.

#ifndef INGOT_COMPILER_CODEGEN_ACCESS_H_
#define INGOT_COMPILER_CODEGEN_ACCESS_H_

#include <vector>

#include "ops/ops.h"

namespace ingot {

// Half types are computed as f32.
inline ElementType ComputeType(ElementType type) {
  return IsFloat(type) && ByteSize(type) == 2 ? ElementType::kF32 : type;
}

// The operand of the kernel that `tensor` is a view of, and where the element at `index` lies in
// it.
struct Location {
  mlir::BlockArgument operand;
  Dim offset;
};
Location Locate(mlir::Value tensor, Index index);

// How many loads and guards in computing `tensor` would go lane by lane along `position`. A load
// does if its elements are more than `widest_stride` apart.
int64_t CountScatteredReads(mlir::Value tensor, const Index& index, const Dim& position,
                            int64_t widest_stride = 1);

// Whether the element of `tensor` at `index` may change with `position`.
bool VariesAlong(mlir::Value tensor, const Index& index, const Dim& position);

// Whether every element of `tensor` is a constant or an element of an operand, unchanged.
bool MovesOnly(mlir::Value tensor);

// The index in an operand or a result of `attention`, from the numbers of a batch and of a row or a
// key. `last` is the position on the last axis, unless the tensor has one element for each row.
Index InBatch(AttentionOp attention, mlir::Value tensor, const Dim& batch, const Dim& line,
              Dims last = {});

// Where the element of `anchor` at `index` goes: the anchor itself, and then each tensor of its
// epilogue in order.
struct Placement {
  mlir::Value tensor;
  Index index;
};
std::vector<Placement> TraceEpilogue(mlir::Value anchor, const Index& index);

}  // namespace ingot

#endif  // INGOT_COMPILER_CODEGEN_ACCESS_H_
