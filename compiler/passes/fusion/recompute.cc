// Gives each reader its own copy of a cheap operation. passes.td has an example.

#include <map>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "llvm/ADT/SetVector.h"
#include "mlir/IR/IRMapping.h"
#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

bool WidensHalf(MapOp op) {
  return op && op.getFn() == Fn::kCast && IsHalf(ElementOf(op.getOperand(0))) &&
         ElementOf(op) == ElementType::kF32;
}

bool HasOtherReaders(Value tensor) {
  auto map = tensor.getDefiningOp<MapOp>();
  return !tensor.hasOneUse() || (WidensHalf(map) && !map.getOperand(0).hasOneUse());
}

bool IsCheaperThanMemory(MapOp op) {
  if (op.getFn() == Fn::kCast)
    return ByteSize(ElementOf(op.getOperand(0))) == 1 && IsFloat(ElementOf(op));
  if (!llvm::is_contained({Fn::kAdd, Fn::kSub, Fn::kMul, Fn::kEqual}, op.getFn())) return false;
  const auto whole = llvm::filter_to_vector(
      op.getInputs(), [](Value input) { return !input.getDefiningOp<BroadcastOp>(); });
  return whole.empty() ||
         (whole.size() == 1 && op.getFn() != Fn::kEqual && HasOtherReaders(whole[0]));
}

template <typename... Readers>
void CopyForEachReader(MapOp op) {
  const llvm::SetVector<Operation*> readers(op->user_begin(), op->user_end());
  if (readers.size() < 2 || !llvm::all_of(readers, llvm::IsaPred<Readers...>)) return;
  for (Operation* reader : readers) {
    reader->replaceUsesOfWith(op, mlir::OpBuilder(reader).clone(*op)->getResult(0));
  }
}

// Computes a table at the shape of its reader, so that no part of it is stored, not even one that
// the whole batch shares. It ends at broadcasts, which every reader copies anyway.
class TableCopier {
 public:
  explicit TableCopier(Operation* reader) : graph_(reader) {}

  // `views` lead from `table` to the reader, the last first.
  Value Copy(Value table, std::vector<Operation*> views = {}) {
    Operation* op = table.getDefiningOp();
    const auto key = std::pair(op, views);
    if (copies_.contains(key)) return copies_.at(key);
    graph_.setLoc(op->getLoc());
    if (mlir::isa<BroadcastOp>(op) && !IsTable(op->getOperand(0))) {
      for (Operation* view : llvm::reverse(views)) table = Through(view, table, graph_);
      return copies_[key] = table;
    }
    if (IsView(op)) {
      views.push_back(op);
      return copies_[key] = Copy(op->getOperand(0), views);
    }
    const auto inputs =
        llvm::map_to_vector(op->getOperands(), [&](Value input) { return Copy(input, views); });
    Operation* copy = graph_.clone(*op);
    copy->setOperands(inputs);
    copy->getResult(0).setType(WithShape(table, ShapeOf(inputs.front())));
    return copies_[key] = copy->getResult(0);
  }

 private:
  GraphBuilder graph_;
  std::map<std::pair<Operation*, std::vector<Operation*>>, Value> copies_;
};

}  // namespace

#define GEN_PASS_DEF_RECOMPUTE
#include "compiler/passes/passes.h.inc"

struct RecomputePass : impl::RecomputeBase<RecomputePass> {
  void Rewrite(mlir::func::FuncOp function) override {
    for (ReduceOp reduce : function.getOps<ReduceOp>()) {
      if (!IsTable(reduce.getInput())) continue;
      reduce.setOperand(TableCopier(reduce).Copy(reduce.getInput()));
    }
    RemoveUnused(function);
    const auto copy_all = [&](auto is_worth_it, auto copy) {
      llvm::for_each(llvm::filter_to_vector(function.getOps<MapOp>(), is_worth_it), copy);
      RemoveUnused(function);
    };
    // A shift may come before a cast or after it.
    const auto copy_cast = CopyForEachReader<MapOp, ReduceOp, SoftmaxOp, NormalizeOp>;
    copy_all(WidensHalf, copy_cast);
    copy_all(IsCheaperThanMemory, CopyForEachReader<MapOp>);
    copy_all(WidensHalf, copy_cast);
  }
};

}  // namespace ingot
