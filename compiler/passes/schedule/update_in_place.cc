// Writes a parameter's next value over its present one. passes.td has an example.

#include "compiler/passes/passes.h"
#include "compiler/passes/schedule/plan_memory.h"
#include "llvm/ADT/SetVector.h"
#include "mlir/IR/Builders.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

// Whether each element of `value` reaches the kernel's result at its own offset, and only there.
bool StaysInPlace(Value value) {
  llvm::SetVector<Operation*> reached(value.user_begin(), value.user_end());
  for (size_t i = 0; i < reached.size(); ++i) {
    if (!mlir::isa<MapOp, ReshapeOp, YieldOp>(reached[i])) return false;
    reached.insert_range(reached[i]->getUsers());
  }
  return true;
}

bool CanOverwrite(KernelOp kernel, Value parameter) {
  return llvm::all_of(kernel.getBody()->getArguments(), [&](mlir::BlockArgument inside) {
    return StorageOf(kernel.getOperand(inside.getArgNumber())) != parameter || StaysInPlace(inside);
  });
}

// The operations that read the memory of `value`.
void CollectReaders(Value value, std::vector<Operation*>& readers) {
  for (Operation* user : value.getUsers()) {
    mlir::isa<ReshapeOp>(user) ? CollectReaders(user->getResult(0), readers)
                               : readers.push_back(user);
  }
}

// False if, before the last reader has run, something needs the kernel's result or overwrites one
// of its operands.
bool MoveAfterReaders(KernelOp kernel, Value parameter,
                      const llvm::DenseMap<Value, KernelOp>& overwriters) {
  std::vector<Operation*> earlier;
  CollectReaders(parameter, earlier);
  for (const Value operand : kernel.getInputs()) earlier.push_back(operand.getDefiningOp());
  std::erase_if(earlier, [&](Operation* op) { return op == nullptr || op == kernel; });
  if (earlier.empty()) return true;
  Operation* last = std::ranges::max(earlier, &Operation::isBeforeInBlock);
  std::vector<Operation*> later(kernel->user_begin(), kernel->user_end());
  for (const Value operand : kernel.getInputs()) {
    if (const KernelOp other = overwriters.lookup(StorageOf(operand))) later.push_back(other);
  }
  if (!llvm::all_of(later, [&](Operation* op) { return last->isBeforeInBlock(op); })) return false;
  kernel->moveAfter(last);
  return true;
}

}  // namespace

#define GEN_PASS_DEF_UPDATEINPLACE
#include "compiler/passes/passes.h.inc"

struct UpdateInPlacePass : impl::UpdateInPlaceBase<UpdateInPlacePass> {
  void Rewrite(mlir::func::FuncOp function) override {
    Operation* end = function.front().getTerminator();
    llvm::DenseMap<Value, mlir::BlockArgument> successors;
    for (const mlir::BlockArgument parameter : function.getArguments()) {
      const std::optional<unsigned> next = NextOf(function, parameter.getArgNumber());
      if (next && ParameterOf(function, parameter.getArgNumber())) {
        successors.try_emplace(StorageOf(end->getOperand(*next)), parameter);
      }
    }
    llvm::DenseMap<Value, KernelOp> overwriters;
    for (KernelOp kernel : llvm::to_vector(function.getOps<KernelOp>())) {
      const mlir::BlockArgument parameter = successors.lookup(kernel);
      if (parameter && CanOverwrite(kernel, parameter) &&
          MoveAfterReaders(kernel, parameter, overwriters)) {
        overwriters[parameter] = kernel;
        kOverwritesAttribute.Set(
            kernel, mlir::Builder(function).getI64IntegerAttr(parameter.getArgNumber()));
      }
    }
  }
};

}  // namespace ingot
