// Indexing by data, as `gather` and `scatter` both do it.

#ifndef INGOT_OPS_DATA_MOVEMENT_LOOKUP_H_
#define INGOT_OPS_DATA_MOVEMENT_LOOKUP_H_

#include "ops/ops.h"

namespace ingot {

// The type of the elements that `indices` pick from `input`.
Result<TensorType> LookupType(mlir::Value input, mlir::ValueRange indices, size_t axis);

// Sees the input as [outer, places, inner], and the elements picked as [outer, count, inner].
struct Lookup {
  Lookup(const HostTensor& input, std::span<const HostTensor> indices, size_t axis);

  // Which of the places the indices with this number pick.
  Result<int64_t> Place(int64_t number) const;

  std::span<const HostTensor> indices;
  std::span<const int64_t> extents;
  int64_t outer;
  int64_t places;
  int64_t inner;
  int64_t count;
};

}  // namespace ingot

#endif  // INGOT_OPS_DATA_MOVEMENT_LOOKUP_H_
