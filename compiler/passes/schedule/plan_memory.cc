// Gives each result a place in the arena. passes.td has an example.

#include "compiler/passes/schedule/plan_memory.h"

#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/passes/schedule/arena_planner.h"
#include "mlir/IR/Builders.h"

namespace ingot {
namespace {

// The size at middling values of the symbols, small enough that sums of sizes cannot overflow.
int64_t TypicalBytes(mlir::Operation* writer) {
  const Dim bytes = ArenaBytesOf(writer).Substitute([](const Dim::Atom& symbol) {
    return Dim(std::clamp<int64_t>(128, symbol.range.min, symbol.range.max));
  });
  return std::clamp<int64_t>(bytes.constant(), 1, int64_t{1} << 44);
}

}  // namespace

mlir::Value StorageOf(mlir::Value value) {
  while (mlir::isa_and_present<ReshapeOp, AwaitOp>(value.getDefiningOp())) {
    value = value.getDefiningOp()->getOperand(0);
  }
  return value;
}

std::vector<mlir::Operation*> WritersOf(mlir::func::FuncOp function) {
  std::vector<mlir::Operation*> writers;
  for (mlir::Operation& op : function.front()) {
    if (mlir::isa<KernelOp, CollectiveOp>(op)) writers.push_back(&op);
  }
  return writers;
}

#define GEN_PASS_DEF_PLANMEMORY
#include "compiler/passes/passes.h.inc"

struct PlanMemoryPass : impl::PlanMemoryBase<PlanMemoryPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    std::vector<Lifetime> lifetimes;
    llvm::DenseMap<mlir::Value, int64_t> numbers;
    std::vector<std::pair<mlir::Operation*, int64_t>> calls;
    int64_t stage = 0;
    for (mlir::Operation& op : function.front()) {
      if (mlir::isa<ReshapeOp>(op)) continue;
      // What the runtime does between two kernels counts as a part of the second.
      const int64_t step = std::ssize(lifetimes);
      for (const mlir::Value operand : op.getOperands()) {
        const auto number = numbers.find(StorageOf(operand));
        if (number != numbers.end()) lifetimes[number->second].last = step;
      }
      if (mlir::isa<KernelOp, CollectiveOp>(op)) {
        if (!kOverwritesAttribute.Of(&op)) numbers[op.getResult(0)] = step;
        lifetimes.push_back({TypicalBytes(&op), step, step, stage});
      }
      if (mlir::isa<IfOp, WhileOp>(op)) calls.emplace_back(&op, step);
      if (MayBindSymbols(&op)) ++stage;
    }

    mlir::Builder builder(function);
    for (const auto& [writer, lifetime, supports] :
         llvm::zip(WritersOf(function), lifetimes, PlanArena(lifetimes))) {
      kLifetimeAttribute.Set(writer, builder.getAttr<LifetimeAttr>(lifetime.first, lifetime.last));
      kAboveAttribute.Set(writer, builder.getDenseI64ArrayAttr(supports));
    }
    for (const auto [call, step] : calls) {
      const auto alive = llvm::filter_to_vector(
          llvm::seq(step), [&](int64_t number) { return lifetimes[number].last >= step; });
      kAboveAttribute.Set(call, builder.getDenseI64ArrayAttr(alive));
    }
  }
};

}  // namespace ingot
