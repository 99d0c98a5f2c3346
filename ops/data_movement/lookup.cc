#include "ops/data_movement/lookup.h"

namespace ingot {

Result<TensorType> LookupType(mlir::Value input, mlir::ValueRange indices, size_t axis) {
  const Dims shape = ShapeOf(input);
  if (indices.empty() || axis >= shape.size() || axis + indices.size() > shape.size()) {
    return BadInput("cannot index {} axes of {} from axis {}", indices.size(), ToString(shape),
                    axis);
  }
  const Shape& lookups = ShapeOf(indices[0]);
  for (const mlir::Value part : indices) {
    if (ElementOf(part) != ElementType::kI64 || ShapeOf(part) != lookups) {
      return BadInput("indices are {}, but must be i64{}", ToString(TypeOf(part)),
                      ToString(lookups));
    }
  }
  return WithShape(input, Join({shape.first(axis), lookups, shape.subspan(axis + indices.size())}));
}

Lookup::Lookup(const HostTensor& input, std::span<const HostTensor> indices, size_t axis)
    : indices(indices),
      extents(std::span(input.sizes()).subspan(axis, indices.size())),
      outer(CountElements(std::span(input.sizes()).first(axis))),
      places(CountElements(extents)),
      inner(CountElements(std::span(input.sizes()).subspan(axis + indices.size()))),
      count(indices[0].count()) {}

Result<int64_t> Lookup::Place(int64_t number) const {
  int64_t place = 0;
  for (const auto [part, size] : llvm::zip(indices, extents)) {
    const auto index = part.Get<int64_t>(number);
    if (index < -size || index >= size) {
      return BadInput("index {} is out of range for an axis of size {}", index, size);
    }
    place = place * size + (index < 0 ? index + size : index);
  }
  return place;
}

}  // namespace ingot
