// Lays out the right-hand side of each contraction as its kernel reads it: in panels as wide as a
// register block, each contiguous. A weight is packed once, in @prepare; anything else by a kernel.
//
// For CUDA only filters and weights are packed, in panels of one column. That is the layout of
// cuDNN's filters, and the one in which cuBLASLt and the generated kernels read a matrix fastest.

#include "compiler/passes/layout/compact_weights.h"
#include "compiler/passes/layout/panels.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace ingot {
namespace {

// How many elements of each side a lane multiplies at once.
int64_t ElementsPerWord(mlir::Operation* op, bool is_weight, const PassOptions& options) {
  const ElementType type = ElementOf(op->getOperand(1));
  const bool pairs_bf16 = type == ElementType::kBF16 && options.multiplies_bf16 && is_weight;
  const int64_t count = 4 / ByteSize(type);
  const bool is_narrow = pairs_bf16 || type != ElementOf(op->getResult(0));
  return is_narrow && !options.for_cuda && CanTakeWords(op, count) ? count : 1;
}

}  // namespace

void PackOperands(mlir::func::FuncOp function, const PassOptions& options) {
  Constants constants;
  for (mlir::Operation& op : function.front()) {
    auto conv = mlir::dyn_cast<ConvOp>(op);
    if (conv ? conv.IsDepthwise() : !mlir::isa<DotOp>(op)) continue;
    const mlir::Value rhs = op.getOperand(1);
    if (rhs.getDefiningOp<UnpackOp>()) continue;
    if (options.for_cuda && !conv && !constants.Contains(rhs)) continue;
    const int64_t groups = conv ? static_cast<int64_t>(conv.getGroups()) : 1;
    const int64_t width = options.for_cuda ? 1
                                           : PanelWidth(FloorDiv(ShapeOf(rhs).back(), groups),
                                                        ElementOf(rhs), options);
    const int64_t batch_rank = conv ? 0 : std::ssize(mlir::cast<DotOp>(op).batch());
    const bool is_compact = options.optimize && !options.for_cuda && !conv && batch_rank == 0 &&
                            mlir::cast<DotOp>(op).getDepthRank() == 1 && constants.Contains(rhs) &&
                            IsQuantized(rhs);
    GraphBuilder graph(&op);
    if (const int64_t count = ElementsPerWord(&op, constants.Contains(rhs), options); count > 1) {
      op.setOperand(1, PackWords(rhs, groups, width, count, graph));
    } else {
      op.setOperand(1, is_compact ? PackCompactly(rhs, width, graph)
                                  : graph.Packed(rhs, batch_rank, groups, width));
    }
  }
  MergeEqual(function);
}

}  // namespace ingot
