// Gives each result a place in the arena. passes.td has an example.

#include "compiler/passes/schedule/plan_memory.h"

#include "compiler/passes/passes.h"
#include "compiler/passes/schedule/arena_planner.h"

namespace ingot {
namespace {

// The size at typical values of the symbols, small enough that sums of sizes cannot overflow.
int64_t TypicalBytes(mlir::Value value) {
  const Dim bytes = BytesOf(value).Substitute([](const Dim::Atom& symbol) {
    return Dim(std::clamp<int64_t>(symbol.typical != 0 ? symbol.typical : 128, symbol.range.min,
                                   symbol.range.max));
  });
  return std::clamp<int64_t>(bytes.constant(), 1, int64_t{1} << 44);
}

bool IsLaunch(mlir::Operation& op) { return mlir::isa<KernelOp, CollectiveOp, IfOp>(op); }

llvm::SmallVector<mlir::Value> OwnResults(mlir::Operation& launch) {
  return llvm::filter_to_vector(llvm::to_vector_of<mlir::Value>(launch.getResults()), HasPlace);
}

// Whether `function` can write its result straight into memory that the caller sets aside for
// `result`: it computes a tensor for that alone, whose size is known beforehand.
bool CanFill(mlir::func::FuncOp function, mlir::OpResult result) {
  const auto returned = llvm::map_to_vector(function.front().back().getOperands(), StorageOf);
  const mlir::Value storage = returned[result.getResultNumber()];
  std::vector<Dim> symbols;
  BytesOf(result).CollectSymbols(symbols);
  const std::vector<Dim> bound = InnerSymbols(function);
  return HasPlace(storage) && !storage.getDefiningOp<CollectiveOp>() &&
         llvm::count(returned, storage) == 1 &&
         std::ranges::find_first_of(symbols, bound) == symbols.end();
}

}  // namespace

mlir::Value AliasedBy(mlir::Value value) {
  while (mlir::isa_and_present<ReshapeOp, AwaitOp, JournalOp>(value.getDefiningOp())) {
    value = value.getDefiningOp()->getOperand(0);
  }
  return value;
}

mlir::Value StorageOf(mlir::Value value) {
  for (;;) {
    value = AliasedBy(value);
    auto kernel = value.getDefiningOp<KernelOp>();
    const auto tie =
        kernel ? kernel.TieOf(mlir::cast<mlir::OpResult>(value).getResultNumber()) : std::nullopt;
    if (!tie) return value;
    value = kernel.getOperand(*tie);
  }
}

bool HasPlace(mlir::Value value) {
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr || !IsLaunch(*op) || StorageOf(value) != value) return false;
  return llvm::all_of(CalleesOf(op), [&](mlir::func::FuncOp branch) {
    return CanFill(branch, mlir::cast<mlir::OpResult>(value));
  });
}

std::vector<PlannedBuffer> BuffersOf(mlir::func::FuncOp function) {
  std::vector<PlannedBuffer> buffers;
  for (mlir::Operation& op : llvm::make_filter_range(function.front(), IsLaunch)) {
    for (const auto [result, place] : llvm::zip_equal(OwnResults(op), kBuffersAttribute.Of(&op))) {
      buffers.push_back({result, mlir::cast<BufferAttr>(place)});
    }
  }
  return buffers;
}

#define GEN_PASS_DEF_PLANMEMORY
#include "compiler/passes/passes.h.inc"

struct PlanMemoryPass : impl::PlanMemoryBase<PlanMemoryPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    std::vector<Lifetime> lifetimes;
    llvm::DenseMap<mlir::Value, int64_t> numbers;
    // Each branch and loop, with its step and the number of buffers up to its own.
    std::vector<std::tuple<mlir::Operation*, int64_t, int64_t>> calls;
    const int64_t launches = llvm::count_if(function.front(), IsLaunch);
    int64_t stage = 0;
    // What the runtime does between two launches counts as a part of the second.
    for (int64_t step = 0; mlir::Operation& op : function.front()) {
      if (mlir::isa<ReshapeOp>(op)) continue;
      // A journal may be needed until the call has succeeded.
      const int64_t until = mlir::isa<JournalOp>(op) ? launches : step;
      for (const mlir::Value operand : op.getOperands()) {
        const auto number = numbers.find(StorageOf(operand));
        if (number != numbers.end())
          lifetimes[number->second].last = std::max(lifetimes[number->second].last, until);
      }
      for (const mlir::Value result : OwnResults(op)) {
        numbers[result] = std::ssize(lifetimes);
        lifetimes.push_back({TypicalBytes(result), step, step, stage});
      }
      if (mlir::isa<IfOp, WhileOp>(op)) calls.emplace_back(&op, step, std::ssize(lifetimes));
      if (MayBindSymbols(&op)) ++stage;
      if (IsLaunch(op)) ++step;
    }

    mlir::Builder builder(function);
    const std::vector<std::vector<int64_t>> supports = PlanArena(lifetimes);
    const auto place_of = [&](mlir::Value result) -> mlir::Attribute {
      const int64_t number = numbers.at(result);
      return builder.getAttr<BufferAttr>(lifetimes[number].first, lifetimes[number].last,
                                         builder.getDenseI64ArrayAttr(supports[number]));
    };
    for (mlir::Operation& op : llvm::make_filter_range(function.front(), IsLaunch)) {
      kBuffersAttribute.Set(&op,
                            builder.getArrayAttr(llvm::map_to_vector(OwnResults(op), place_of)));
    }
    for (const auto [call, step, earlier] : calls) {
      const auto alive = llvm::filter_to_vector(
          llvm::seq(earlier), [&](int64_t number) { return lifetimes[number].last >= step; });
      kAboveAttribute.Set(call, builder.getDenseI64ArrayAttr(alive));
    }
  }
};

}  // namespace ingot
