// Gives each reader its own copy of a shift or a scaling, such as x - mean, of a tensor that is in
// memory for other readers anyway. Fusion then takes each copy in, and the result is never stored.
// In training it would otherwise stay in memory from the forward pass to the backward one. The same
// goes for a table made from a row and a column, such as one-hot labels.
//
// These functions round alike in every kernel, so the copies agree to the bit.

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

void Recompute(mlir::func::FuncOp function, const PassOptions&) {
  for (MapOp op : llvm::filter_to_vector(function.getOps<MapOp>(), IsCheaperThanMemory)) {
    const llvm::SetVector<Operation*> readers(op->user_begin(), op->user_end());
    if (readers.size() < 2 || !llvm::all_of(readers, llvm::IsaPred<MapOp>)) continue;
    for (Operation* reader : readers) {
      reader->replaceUsesOfWith(op, mlir::OpBuilder(reader).clone(*op)->getResult(0));
    }
  }
}

}  // namespace ingot
