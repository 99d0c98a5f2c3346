// Gives each reader its own copy of a cheap operation. passes.td has an example.

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "llvm/ADT/SetVector.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

bool IsCheaperThanMemory(MapOp op) {
  if (!llvm::is_contained({Fn::kAdd, Fn::kSub, Fn::kMul, Fn::kEqual}, op.getFn())) return false;
  const auto whole = llvm::filter_to_vector(
      op.getInputs(), [](Value input) { return !input.getDefiningOp<BroadcastOp>(); });
  return whole.empty() || (whole.size() == 1 && op.getFn() != Fn::kEqual && !whole[0].hasOneUse());
}

}  // namespace

#define GEN_PASS_DEF_RECOMPUTE
#include "compiler/passes/passes.h.inc"

struct RecomputePass : impl::RecomputeBase<RecomputePass> {
  void Rewrite(mlir::func::FuncOp function) override {
    for (MapOp op : llvm::filter_to_vector(function.getOps<MapOp>(), IsCheaperThanMemory)) {
      const llvm::SetVector<Operation*> readers(op->user_begin(), op->user_end());
      if (readers.size() < 2 || !llvm::all_of(readers, llvm::IsaPred<MapOp>)) continue;
      for (Operation* reader : readers) {
        reader->replaceUsesOfWith(op, mlir::OpBuilder(reader).clone(*op)->getResult(0));
      }
    }
  }
};

}  // namespace ingot
