// Moves a matmul to where it can run during a collective. passes.td has an example.

#include "compiler/passes/passes.h"
#include "llvm/ADT/DenseSet.h"
#include "ops/ops.h"

namespace ingot {
namespace {

using mlir::Operation;

// A layer has one matmul for each of its operands' gradients.
constexpr int kMostMatmulsPassed = 2;

bool IsProduct(Operation* op) {
  auto kernel = mlir::dyn_cast<KernelOp>(op);
  return kernel && kernel.getAnchor() == Anchor::kContraction;
}

// Others may have to keep their order.
bool CanMove(Operation* op) { return mlir::isa<KernelOp, ReshapeOp, CollectiveOp, WeightOp>(op); }

// Whether the next matmul needs the result.
bool IsPressing(CollectiveOp collective) {
  llvm::DenseSet<Operation*> waiting = {collective};
  for (Operation* op = collective->getNextNode(); CanMove(op); op = op->getNextNode()) {
    const bool waits = llvm::any_of(op->getOperands(), [&](mlir::Value operand) {
      return waiting.contains(operand.getDefiningOp());
    });
    if (IsProduct(op)) return waits;
    if (waits) waiting.insert(op);
  }
  return false;
}

// A matmul and what follows from it, latest first. Empty if there is none after `fence`.
std::vector<Operation*> FindCover(CollectiveOp collective, Operation* fence) {
  llvm::DenseSet<Operation*> needed = {collective.getInput().getDefiningOp()};
  std::vector<Operation*> cover;
  int passed = 0;
  for (Operation* op = collective->getPrevNode();
       op != fence && CanMove(op) && passed < kMostMatmulsPassed; op = op->getPrevNode()) {
    if (needed.contains(op)) {
      for (const mlir::Value operand : op->getOperands()) needed.insert(operand.getDefiningOp());
      passed += IsProduct(op) ? 1 : 0;
      continue;
    }
    cover.push_back(op);
    if (IsProduct(op)) return cover;
  }
  return {};
}

}  // namespace

#define GEN_PASS_DEF_COVERCOLLECTIVES
#include "compiler/passes/passes.h.inc"

struct CoverCollectivesPass : impl::CoverCollectivesBase<CoverCollectivesPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    Operation* fence = nullptr;
    for (CollectiveOp collective : llvm::to_vector(function.getOps<CollectiveOp>())) {
      if (!IsPressing(collective)) continue;
      const std::vector<Operation*> cover = FindCover(collective, fence);
      for (Operation* op : cover) op->moveAfter(collective);
      fence = cover.empty() ? collective : cover.front();
    }
  }
};

}  // namespace ingot
