#include "compiler/codegen/cpu/emitters/access.h"

#include <cassert>

#include "compiler/codegen/cpu/emitters/uneven_loads.h"
#include "compiler/codegen/cpu/language/functions.h"
#include "ops/reads.h"

namespace ingot::cpu {

Dim StrideAlong(mlir::Value tensor, size_t axis) {
  const Index index = Positions("i", ShapeOf(tensor));
  return *Locate(tensor, index).offset.StrideOf(index[axis]);
}

Address AddressInSource(Code& code, mlir::Value tensor, const Index& index) {
  const Location origin = Locate(tensor, Index(index.size()));
  Dim offset = origin.offset;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    offset = offset + index[axis] * StrideAlong(tensor, axis);
  }
  return code.At(BaseOf(code, origin), CancelRemainders(offset));
}

Address AddressByStrides(Code& code, mlir::Value tensor, const Index& index) {
  const Address address = AddressInSource(code, tensor, index);
  assert(address.type == ElementOf(tensor));
  return address;
}

bool IsFarAway(mlir::Value tensor) { return Ample(BytesOf(tensor)) > (1 << 20); }

size_t ChooseVectorAxes(mlir::Value tensor, size_t most, int64_t lanes) {
  const Dims shape = ShapeOf(tensor);
  // Per element: longer runs waste fewer lanes, but may turn plain loads into gathers.
  const auto cost = [&](size_t axes) {
    const Dim length = Product(shape.last(axes));
    const Dim position = Dim::Position("run", length);
    const Index index = Join({Positions("i", shape.first(shape.size() - axes)),
                              Delinearize(position, shape.last(axes))});
    const int64_t elements =
        std::max<int64_t>(length.is_constant() ? length.constant() : 100 * axes, 1);
    const int64_t per_vector =
        2 + 4 * CountScatteredReads(tensor, index, position) +
        (2 * lanes - 4) * CountScatteredReads(tensor, index, position, kWidestShuffledStride);
    return static_cast<double>(CeilDiv(elements, lanes).constant() * per_vector + 4) /
           static_cast<double>(elements);
  };
  size_t best = std::min<size_t>(most, 1);
  for (size_t axes = 2; axes <= most; ++axes) {
    if (cost(axes) <= cost(best)) best = axes;
  }
  return best;
}

int64_t PointwiseInstructions(KernelOp kernel) {
  int64_t count = 0;
  for (mlir::Operation& op : *kernel.getBody()) {
    count += IsPointwise(&op) ? InstructionsFor(&op) : 0;
  }
  return count;
}

}  // namespace ingot::cpu
