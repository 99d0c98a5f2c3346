#include "ops/contractions/library_epilogue.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

// Adds `map`, one of whose operands is `sums`, to the epilogue if it fits there.
bool Take(MapOp map, Value sums, LibraryEpilogue& epilogue) {
  Operation* anchor = epilogue.group.front();
  if (epilogue.activation || !IsFloat(ElementOf(sums)) || mlir::isa<ConvGradientOp>(anchor))
    return false;
  const Value other = map.getInputs().front() == sums ? map.getInputs().back() : map.getOperand(0);
  const std::optional<HostTensor> splat = SplatOf(other);
  if ((map.getFn() == Fn::kMax && splat && splat->Get<double>(0) == 0) ||
      (map.getFn() == Fn::kGeluTanh && mlir::isa<DotOp>(anchor))) {
    epilogue.activation = map.getFn();
    return true;
  }
  if (map.getFn() != Fn::kAdd || splat) return false;

  auto broadcast = other.getDefiningOp<BroadcastOp>();
  const Value addend = broadcast ? broadcast.getInput() : other;
  const Dim columns = ShapeOf(anchor->getResult(0)).back();
  const bool is_row =
      Product(ShapeOf(addend)) == columns && (!broadcast || ShapeOf(addend).back() == columns);
  if (is_row && !epilogue.bias) {
    epilogue.bias = addend;
    return true;
  }
  if (broadcast || epilogue.residual) return false;
  epilogue.residual = addend;
  return true;
}

}  // namespace

LibraryEpilogue FindLibraryEpilogue(Operation* anchor) {
  LibraryEpilogue epilogue{.group = {anchor}};
  for (Operation* last = anchor; last->hasOneUse();) {
    Operation* user = *last->user_begin();
    auto map = mlir::dyn_cast<MapOp>(user);
    if (map ? !Take(map, last->getResult(0), epilogue) : !mlir::isa<ReshapeOp>(user)) break;
    epilogue.group.push_back(last = user);
  }
  return epilogue;
}

bool HasLibraryTypes(Operation* contraction) {
  const ElementType type = ElementOf(contraction->getResult(0));
  if (type == ElementType::kI32) return ElementOf(contraction->getOperand(0)) == ElementType::kI8;
  return IsFloat(type) && type != ElementType::kF64;
}

}  // namespace ingot
