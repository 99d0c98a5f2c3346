#include "ops/reads.h"

#include <algorithm>

namespace ingot {

bool IsPointwise(mlir::Operation* op) {
  return mlir::isa<MapOp, GatherOp, IndexMapOp, ConstantOp, WeightOp, DimOp, IotaOp>(op);
}

std::vector<ElementSource> ReadsOf(mlir::Operation* op, const Index& index) {
  if (auto index_map = mlir::dyn_cast<IndexMapOp>(op)) return index_map.Sources(index);
  std::vector<ElementSource> reads;
  if (auto gather = mlir::dyn_cast<GatherOp>(op)) {
    const Index lookup = gather.LookupIndex(index);
    Dim unknown = Dim::Symbol("looked up");
    for (const Dim& position : lookup) unknown = unknown * (position + 1);
    for (const mlir::Value indices : gather.getIndices()) reads.push_back({indices, lookup});
    reads.push_back({gather.getInput(), gather.InputIndex(index, Index(reads.size(), unknown))});
    return reads;
  }
  for (const mlir::Value operand : op->getOperands()) reads.push_back({operand, index});
  return reads;
}

bool IsContiguous(const Index& index, const Shape& shape, const Dim& position) {
  return position.is_constant() || Linearize(index, shape).StrideOf(position) == Dim(1);
}

mlir::Value DemandOf(KernelOp kernel) {
  MapOp select = DefiningMap(kernel.Yielded(), Fn::kSelect);
  return select && kOnDemandAttribute.Of(select) ? select.getOperand(0) : mlir::Value();
}

int64_t Typical(const Dim& dim) {
  const Dim value = dim.Substitute([](const Dim::Atom& symbol) {
    return Dim(std::clamp<int64_t>(32, symbol.range.min, symbol.range.max));
  });
  return std::clamp<int64_t>(value.constant(), 1, int64_t{1} << 40);
}

}  // namespace ingot
