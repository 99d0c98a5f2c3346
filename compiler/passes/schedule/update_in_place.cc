// Ties results to the operands that they replace. passes.td has an example.

#include "compiler/passes/fusion/element_flow.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/schedule/plan_memory.h"
#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;

// The operations that read the memory of `value`.
void CollectReaders(Value value, std::vector<Operation*>& readers) {
  for (mlir::OpOperand& use : value.getUses()) {
    Operation* user = use.getOwner();
    const bool is_alias = mlir::isa<ReshapeOp, JournalOp>(user) && use.getOperandNumber() == 0;
    is_alias ? CollectReaders(user->getResult(0), readers) : readers.push_back(user);
  }
}

// Whether `value` becomes the next value of `argument`, by way of scatters alone.
bool LeadsToNext(Value value, mlir::BlockArgument argument, FuncOp function) {
  const std::optional<unsigned> next = NextOf(function, argument.getArgNumber());
  if (!next) return false;
  Value later = AliasedBy(function.front().getTerminator()->getOperand(*next));
  while (later != value) {
    auto kernel = later.getDefiningOp<KernelOp>();
    if (!kernel || kernel.getAnchor() != Anchor::kScatter) return false;
    const auto input =
        mlir::dyn_cast<mlir::BlockArgument>(Unreshaped(AnchorsOf(kernel).front()->getOperand(0)));
    if (!input) return false;
    later = AliasedBy(kernel.getOperand(input.getArgNumber()));
  }
  return true;
}

// Whether the memory of `operand` is the function's to change, on the way to `result`.
bool MayChange(Value operand, Value result, FuncOp function) {
  const Value storage = StorageOf(operand);
  const auto argument = mlir::dyn_cast<mlir::BlockArgument>(storage);
  if (!argument) return storage.getDefiningOp<KernelOp>() != nullptr;
  const bool needs_undoing =
      IsEntry(function) && !kPoolAttribute.OfArgument(function, argument.getArgNumber());
  return (!needs_undoing || operand.getDefiningOp<JournalOp>()) &&
         LeadsToNext(result, argument, function);
}

// A scatter takes the memory of its input, if it is the last to read that.
void TieScatter(KernelOp kernel, FuncOp function) {
  const Value input = AnchorsOf(kernel).front()->getOperand(0);
  const auto argument = mlir::dyn_cast<mlir::BlockArgument>(Unreshaped(input));
  if (!argument || !argument.hasOneUse() || !input.hasOneUse()) return;
  const Value operand = kernel.getOperand(argument.getArgNumber());
  std::vector<Operation*> readers;
  CollectReaders(AliasedBy(operand), readers);
  const auto is_done = [&](Operation* reader) {
    return !kernel->isBeforeInBlock(reader) && !mlir::isa<AppendOp>(reader);
  };
  if (MayChange(operand, kernel.getResult(0), function) && llvm::all_of(readers, is_done) &&
      llvm::count(readers, kernel.getOperation()) == 1) {
    kernel.Tie(0, argument.getArgNumber());
  }
}

// Writes the next values of parameters over their present ones.
class ParameterUpdater {
 public:
  explicit ParameterUpdater(FuncOp function) {
    for (const mlir::BlockArgument parameter : function.getArguments()) {
      const std::optional<unsigned> next = NextOf(function, parameter.getArgNumber());
      if (!next || !ParameterOf(function, parameter.getArgNumber())) continue;
      const Value successor = function.front().getTerminator()->getOperand(*next);
      replaced_.try_emplace(AliasedBy(successor), parameter);
      if (StorageOf(successor) == parameter && AliasedBy(successor) != parameter) {
        overwriters_[parameter] = AliasedBy(successor).getDefiningOp();
      }
    }
  }

  void Update(KernelOp kernel) {
    for (const mlir::OpResult result : kernel.getResults()) {
      const Value parameter = replaced_.lookup(result);
      if (!parameter || kernel.TieOf(result.getResultNumber()) ||
          !CanOverwrite(kernel, parameter) || !MoveAfterReaders(kernel, parameter)) {
        continue;
      }
      overwriters_[parameter] = kernel;
      const auto is_parameter = [&](Value operand) { return AliasedBy(operand) == parameter; };
      const unsigned position =
          llvm::find_if(kernel.getInputs(), is_parameter) - kernel.getInputs().begin();
      if (position == kernel.getNumOperands()) {
        kernel.getInputsMutable().append(parameter);
        kernel.getBody()->addArgument(parameter.getType(),
                                      mlir::UnknownLoc::get(kernel.getContext()));
      }
      kernel.Tie(result.getResultNumber(), position);
    }
  }

 private:
  static bool CanOverwrite(KernelOp kernel, Value parameter) {
    return kernel.getAnchor() != Anchor::kScatter && kernel.getOps<InsertOp>().empty() &&
           llvm::all_of(kernel.getBody()->getArguments(), [&](mlir::BlockArgument inside) {
             return AliasedBy(kernel.getOperand(inside.getArgNumber())) != parameter ||
                    StaysAtItsOffset(inside);
           });
  }

  // False if, before the last reader has run, something needs one of the kernel's results or
  // overwrites one of its operands.
  bool MoveAfterReaders(KernelOp kernel, Value parameter) {
    std::vector<Operation*> earlier;
    std::vector<Operation*> later(kernel->user_begin(), kernel->user_end());
    CollectReaders(parameter, earlier);
    for (const Value operand : kernel.getInputs()) {
      earlier.push_back(operand.getDefiningOp());
      Operation* overwriter = overwriters_.lookup(AliasedBy(operand));
      if (overwriter == kernel) CollectReaders(AliasedBy(operand), earlier);
      if (overwriter != kernel && overwriter != nullptr) later.push_back(overwriter);
    }
    std::erase_if(earlier, [&](Operation* op) { return op == nullptr || op == kernel; });
    if (earlier.empty()) return true;
    Operation* last = std::ranges::max(earlier, &Operation::isBeforeInBlock);
    if (!llvm::all_of(later, [&](Operation* op) { return last->isBeforeInBlock(op); }))
      return false;
    kernel->moveAfter(last);
    return true;
  }

  llvm::DenseMap<Value, Value> replaced_;  // For each next value, its parameter.
  llvm::DenseMap<Value, Operation*> overwriters_;
};

}  // namespace

#define GEN_PASS_DEF_UPDATEINPLACE
#include "compiler/passes/passes.h.inc"

struct UpdateInPlacePass : impl::UpdateInPlaceBase<UpdateInPlacePass> {
  void Rewrite(FuncOp function) override {
    const auto kernels = llvm::to_vector(function.getOps<KernelOp>());
    ParameterUpdater updater(function);
    for (const KernelOp kernel : kernels) updater.Update(kernel);
    // Kernels now keep their order, so it is known who reads last.
    for (KernelOp kernel : kernels) {
      if (kernel.getAnchor() == Anchor::kScatter && !kernel.getTies()) TieScatter(kernel, function);
    }
  }
};

}  // namespace ingot
