// For CUDA, makes two reductions of one that has many terms and few results.
//
// Blocks cannot meet inside a kernel, so each result is the work of at most one. Cutting a reduced
// axis into parts, and reducing those in a second kernel, lets the whole GPU read the terms.

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Value;

constexpr int64_t kWantedBlocks = 512;
constexpr int64_t kLeastElementsPerBlock = 8192;
// With fewer, the second launch would cost more than it saves.
constexpr int64_t kLeastParts = 8;
// Where the last axis is kept, a block has about this many results.
constexpr int64_t kColumnsPerBlock = 32;

// The most parts that are worth while, and that divide `size`.
int64_t CountParts(ReduceOp op, int64_t size) {
  const bool keeps_last = op.getAxes().back() != RankOf(op.getInput()) - 1;
  const int64_t blocks = Typical(CeilDiv(Product(ShapeOf(op)), keeps_last ? kColumnsPerBlock : 1));
  const int64_t wanted =
      std::min(kWantedBlocks, Typical(Product(ShapeOf(op.getInput()))) / kLeastElementsPerBlock);
  for (int64_t parts = std::min(wanted / blocks, size); parts >= kLeastParts; --parts) {
    if (size % parts == 0) return parts;
  }
  return 1;
}

Value Split(ReduceOp op, size_t which, int64_t parts, GraphBuilder& graph) {
  Sizes axes = op.getAxes();
  const int64_t axis = axes[which];
  Shape shape = ShapeOf(op.getInput());
  shape[axis] = FloorDiv(shape[axis], parts);
  shape.insert(shape.begin() + axis, parts);
  for (int64_t& later : llvm::drop_begin(axes, which)) ++later;

  // The totals of the parts must not be rounded to a half type.
  const ElementType type = ElementOf(op);
  const Value terms = graph.Cast(graph.Reshape(op.getInput(), shape),
                                 IsFloat(type) && ByteSize(type) == 2 ? ElementType::kF32 : type);
  const Value partial = graph.Reduce(op.getFn(), terms, axes, op.getMean());
  const int64_t parts_axis = axis - static_cast<int64_t>(which);
  return graph.Cast(graph.Reduce(op.getFn(), partial, {parts_axis}, op.getMean()), type);
}

}  // namespace

void SplitReductions(mlir::func::FuncOp function, const PassOptions& options) {
  if (!options.for_cuda) return;
  RewriteInOrder(function, [](mlir::Operation* op, GraphBuilder& graph) -> Value {
    auto reduce = mlir::dyn_cast<ReduceOp>(op);
    if (!reduce) return {};
    for (const auto [which, axis] : llvm::enumerate(reduce.getAxes())) {
      const Dim& size = ShapeOf(reduce.getInput())[axis];
      const int64_t parts = size.is_constant() ? CountParts(reduce, size.constant()) : 1;
      if (parts > 1) return Split(reduce, which, parts, graph);
    }
    return {};
  });
}

}  // namespace ingot
