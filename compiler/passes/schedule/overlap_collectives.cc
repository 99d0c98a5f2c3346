// Gives each collective an `await`, as late as its readers allow. passes.td has an example.

#include <deque>

#include "compiler/passes/passes.h"
#include "compiler/passes/schedule/plan_memory.h"

namespace ingot {
namespace {

using mlir::Operation;

// Each holds its source and its result in memory.
constexpr size_t kMostInFlight = 4;

void MoveAliasesAfter(Operation* op) {
  for (Operation* user : llvm::to_vector(op->getUsers())) {
    if (!mlir::isa<ReshapeOp>(user)) continue;
    user->moveAfter(op);
    MoveAliasesAfter(user);
  }
}

void Await(CollectiveOp collective, Operation* before) {
  auto await = mlir::OpBuilder(before).create<AwaitOp>(collective.getLoc(), collective.getType(),
                                                       collective, collective.getInput());
  collective.getResult().replaceAllUsesExcept(await, await);
  MoveAliasesAfter(await);
}

}  // namespace

#define GEN_PASS_DEF_OVERLAPCOLLECTIVES
#include "compiler/passes/passes.h.inc"

struct OverlapCollectivesPass : impl::OverlapCollectivesBase<OverlapCollectivesPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    if (function.getOps<CollectiveOp>().empty()) return;
    std::deque<CollectiveOp> in_flight;
    for (Operation* op : llvm::map_to_vector(function.front(), [](Operation& op) { return &op; })) {
      if (mlir::isa<ReshapeOp>(op)) continue;
      auto started = mlir::dyn_cast<CollectiveOp>(op);
      const bool ends_all = MayBindSymbols(op) || op->hasTrait<mlir::OpTrait::IsTerminator>();
      std::erase_if(in_flight, [&](CollectiveOp collective) {
        const auto reads = [&](mlir::Value operand) { return StorageOf(operand) == collective; };
        const bool is_due = ends_all || llvm::any_of(op->getOperands(), reads);
        if (is_due) Await(collective, op);
        return is_due;
      });
      if (!started) continue;
      if (in_flight.size() == kMostInFlight) {
        Await(in_flight.front(), op);
        in_flight.pop_front();
      }
      in_flight.push_back(started);
    }
  }
};

}  // namespace ingot
