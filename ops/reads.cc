#include "ops/reads.h"

#include <algorithm>

#include "llvm/ADT/SetVector.h"

namespace ingot {
namespace {

constexpr int64_t kMiddlingSize = 32;
// In operations.
constexpr size_t kLargestTable = 48;

int64_t PlannedSize(const Dim& dim, int64_t otherwise) {
  const Dim value = dim.Substitute([&](const Dim::Atom& symbol) {
    const int64_t size = symbol.typical != 0 ? symbol.typical : otherwise;
    return Dim(std::clamp(size, symbol.range.min, symbol.range.max));
  });
  return std::clamp<int64_t>(value.constant(), 1, int64_t{1} << 40);
}

}  // namespace

bool IsPointwise(mlir::Operation* op) {
  return mlir::isa<MapOp, DequantizeOp, GatherOp, IndexMapOp, ConstantOp, WeightOp, DimOp, IotaOp>(
      op);
}

bool IsAlgorithm(mlir::Operation* op) {
  return mlir::isa<ExternalOp, FftOp, ForestOp, SuppressOp>(op);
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
  if (auto dequantize = mlir::dyn_cast<DequantizeOp>(op)) return dequantize.Reads(index);
  for (const mlir::Value operand : op->getOperands()) reads.push_back({operand, index});
  return reads;
}

bool IsContiguous(const Index& index, const Shape& shape, const Dim& position) {
  return position.is_constant() || Linearize(index, shape).StrideOf(position) == Dim(1);
}

std::vector<mlir::Operation*> AnchorsOf(KernelOp kernel) {
  std::vector<mlir::Operation*> anchors;
  for (mlir::Operation& op : kernel.getBody()->without_terminator()) {
    if (!IsPointwise(&op)) anchors.push_back(&op);
  }
  return anchors;
}

mlir::Value DemandOf(KernelOp kernel) {
  MapOp select = DefiningMap(kernel.Computed(), Fn::kSelect);
  return select && kOnDemandAttribute.Of(select) ? select.getOperand(0) : mlir::Value();
}

bool IsCheapMap(mlir::Operation* op) {
  auto map = mlir::dyn_cast_or_null<MapOp>(op);
  if (!map || (map.getFn() >= Fn::kSqrt && map.getFn() <= Fn::kGeluTanh)) return false;
  return !llvm::is_contained({Fn::kDiv, Fn::kRem, Fn::kPow}, map.getFn());
}

bool IsTable(mlir::Value value) {
  llvm::SetVector<mlir::Operation*> parts;
  parts.insert(value.getDefiningOp());
  bool computes = false;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (mlir::isa_and_present<BroadcastOp>(parts[i])) continue;
    if (i == kLargestTable || (!IsCheapMap(parts[i]) && !IsView(parts[i]))) return false;
    computes |= !IsView(parts[i]);
    for (const mlir::Value input : parts[i]->getOperands()) parts.insert(input.getDefiningOp());
  }
  return computes;
}

int64_t Typical(const Dim& dim) { return PlannedSize(dim, kMiddlingSize); }

int64_t Ample(const Dim& dim) { return PlannedSize(dim, kDefaultDimBound); }

int64_t Modest(const Dim& dim) { return PlannedSize(dim, 1); }

}  // namespace ingot
