// Gives each reader its own copy of a cheap operation. passes.td has an example.

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "llvm/ADT/SetVector.h"
#include "mlir/IR/IRMapping.h"
#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

bool IsCheaperThanMemory(MapOp op) {
  if (op.getFn() == Fn::kCast)
    return ByteSize(ElementOf(op.getOperand(0))) == 1 && IsFloat(ElementOf(op));
  if (!llvm::is_contained({Fn::kAdd, Fn::kSub, Fn::kMul, Fn::kEqual}, op.getFn())) return false;
  const auto whole = llvm::filter_to_vector(
      op.getInputs(), [](Value input) { return !input.getDefiningOp<BroadcastOp>(); });
  return whole.empty() || (whole.size() == 1 && op.getFn() != Fn::kEqual && !whole[0].hasOneUse());
}

// Leaves broadcasts as they are, since every reader copies those.
Value CopyOfTable(Value table, mlir::OpBuilder& builder, mlir::IRMapping& copies) {
  Operation* op = table.getDefiningOp();
  if (mlir::isa<BroadcastOp>(op) || copies.contains(table)) return copies.lookupOrDefault(table);
  for (const Value input : op->getOperands()) CopyOfTable(input, builder, copies);
  return builder.clone(*op, copies)->getResult(0);
}

}  // namespace

#define GEN_PASS_DEF_RECOMPUTE
#include "compiler/passes/passes.h.inc"

struct RecomputePass : impl::RecomputeBase<RecomputePass> {
  void Rewrite(mlir::func::FuncOp function) override {
    for (ReduceOp reduce : function.getOps<ReduceOp>()) {
      if (!IsTable(reduce.getInput())) continue;
      mlir::OpBuilder builder(reduce);
      mlir::IRMapping copies;
      reduce.setOperand(CopyOfTable(reduce.getInput(), builder, copies));
    }
    RemoveUnused(function);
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
