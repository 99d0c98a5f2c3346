// Appends to a KV cache instead of copying it. passes.td has an example.

#include <numeric>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace ingot {
namespace {

using mlir::Value;

Sizes MoveToFront(int64_t axis, int64_t rank) {
  Sizes permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  std::rotate(permutation.begin(), permutation.begin() + axis, permutation.begin() + axis + 1);
  return permutation;
}

void Grow(mlir::BlockArgument carried, ConcatOp concat, mlir::OpOperand& next) {
  const auto axis = static_cast<int64_t>(concat.getAxis());
  const Sizes to_front = MoveToFront(axis, RankOf(carried));
  GraphBuilder graph(concat);
  if (axis != 0) {
    const auto readers = llvm::map_to_vector(carried.getUses(), [](auto& use) { return &use; });
    carried.setType(WithShape(carried, Permute(ShapeOf(carried), to_front)));
    const Value as_before =
        GraphBuilder(&carried.getOwner()->front()).Transpose(carried, Invert(to_front));
    for (mlir::OpOperand* reader : readers) reader->set(as_before);
  }
  const Value more = graph.Concat(llvm::to_vector(concat.getInputs().drop_front()), axis);
  const Value grown = graph.Extend(carried, graph.Transpose(more, to_front));
  concat.replaceAllUsesWith(graph.Transpose(grown, Invert(to_front)));
  next.set(grown);
}

}  // namespace

#define GEN_PASS_DEF_GROWINPLACE
#include "compiler/passes/passes.h.inc"

struct GrowInPlacePass : impl::GrowInPlaceBase<GrowInPlacePass> {
  void Rewrite(mlir::func::FuncOp function) override {
    mlir::Operation* results = function.front().getTerminator();
    for (const mlir::BlockArgument carried : function.getArguments()) {
      const std::optional<unsigned> position = NextOf(function, carried.getArgNumber());
      if (!position || ParameterOf(function, carried.getArgNumber())) continue;
      mlir::OpOperand& next = results->getOpOperand(*position);
      auto concat = next.get().getDefiningOp<ConcatOp>();
      if (concat && concat.getInputs().size() > 1 && concat.getInputs().front() == carried &&
          (concat.getAxis() == 0 || function.getName() == kPredictFunction)) {
        Grow(carried, concat, next);
      }
    }
    UpdateType(function);
  }
};

}  // namespace ingot
