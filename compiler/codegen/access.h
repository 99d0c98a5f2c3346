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

// How many loads and guards in computing `tensor` would go lane by lane along `position`.
int64_t CountScatteredReads(mlir::Value tensor, const Index& index, const Dim& position);

// The index of (row, column) in one head's matrix, however `tensor` arranges the heads.
Index InHead(mlir::Value tensor, const Dim& head, const Dim& row, const Dim& column);

// Where the element of `anchor` at `index` goes: the anchor itself, and then each tensor of its
// epilogue in order, as far as `end`.
struct Placement {
  mlir::Value tensor;
  Index index;
};
std::vector<Placement> TraceEpilogue(mlir::Value anchor, const Index& index, mlir::Value end);

}  // namespace ingot

#endif  // INGOT_COMPILER_CODEGEN_ACCESS_H_
