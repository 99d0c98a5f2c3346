#include "compiler/passes/fusion/libraries.h"

#include "compiler/passes/fusion/outline.h"
#include "compiler/passes/quantized/quantized_matrix.h"
#include "ops/contractions/library_epilogue.h"
#include "ops/reads.h"

namespace ingot {
namespace {

// A generated kernel takes a few microseconds for this many multiplications, as a launch does.
constexpr int64_t kLargeContraction = int64_t{1} << 26;
// A library divides a depth like this among blocks, however small the result is.
constexpr int64_t kLargeDepth = 512;

}  // namespace

bool LibraryWins(mlir::Operation* op) {
  if (auto attention = mlir::dyn_cast<AttentionOp>(op)) {
    return IsHalf(ElementOf(attention.queries())) && !attention.HasFactor() &&
           attention.rows().back() != 1 && !kPagedAttribute.Of(op);
  }
  if (!mlir::isa<DotOp, ConvOp, ConvGradientOp>(op) || AnchorOf(op) != Anchor::kContraction ||
      !HasLibraryTypes(op)) {
    return false;
  }
  if (mlir::isa<ConvGradientOp>(op)) return true;
  const Dims result = ShapeOf(op->getResult(0));
  auto dot = mlir::dyn_cast<DotOp>(op);
  if (dot && dot.getDepthRank() > 1) return false;
  if (dot && QuantizedMatrixOf(dot.getRhs()) &&
      Ample(Product(result.first(result.size() - 1))) < kFewestRowsToWiden) {
    return false;
  }
  const Dims rhs = ShapeOf(op->getOperand(1));
  const Dim depth = dot ? dot.depth().front() : Product(rhs.first(rhs.size() - 1));
  return Ample(depth) >= kLargeDepth || Ample(depth * Product(result)) >= kLargeContraction;
}

bool IsForLibrary(KernelOp kernel, const TargetDescription& target) {
  return target.has_libraries && kernel.getAnchor() != Anchor::kLoop &&
         LibraryWins(AnchorsOf(kernel).front());
}

}  // namespace ingot
