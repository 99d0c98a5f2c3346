#include "compiler/passes/fusion/library_epilogue.h"

#include "compiler/passes/fusion/outline.h"
#include "compiler/passes/quantized/quantized_matrix.h"
#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

// A generated kernel takes a few microseconds for this many multiplications, as a launch does.
constexpr int64_t kLargeContraction = int64_t{1} << 26;
// A library divides a depth like this among blocks, where a generated kernel goes through it alone.
constexpr int64_t kLargeDepth = 512;

// Adds `map`, one of whose operands is `sums`, to the epilogue if it fits there.
bool Take(MapOp map, Value sums, LibraryEpilogue& epilogue) {
  if (epilogue.activation) return false;
  Operation* anchor = epilogue.group.front();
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

bool IsLibraryType(ElementType type) { return IsFloat(type) && type != ElementType::kF64; }

bool LibraryWins(Operation* op) {
  if (!mlir::isa<DotOp, ConvOp>(op) || AnchorOf(op) != Anchor::kContraction ||
      !IsLibraryType(ElementOf(op->getResult(0)))) {
    return false;
  }
  auto dot = mlir::dyn_cast<DotOp>(op);
  if (dot && (dot.getDepthRank() > 1 || QuantizedMatrixOf(dot.getRhs()))) return false;
  const Dims rhs = ShapeOf(op->getOperand(1));
  const Dim depth = dot ? dot.depth().front() : Product(rhs.first(rhs.size() - 1));
  return Ample(depth) >= kLargeDepth ||
         Ample(depth * Product(ShapeOf(op->getResult(0)))) >= kLargeContraction;
}

bool IsForLibrary(KernelOp kernel, const TargetDescription& target) {
  if (!target.has_libraries || kernel.getAnchor() == Anchor::kLoop) return false;
  Operation* anchor = AnchorsOf(kernel).front();
  auto attention = mlir::dyn_cast<AttentionOp>(anchor);
  return attention ? IsHalf(ElementOf(attention)) : LibraryWins(anchor);
}

}  // namespace ingot
